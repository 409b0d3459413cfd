package report

import (
	"slices"
	"sort"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// extent is the times from first to last, both included, of one trigger.
type extent struct {
	trigger     string
	first, last time.Time
}

func (e extent) bounds() extent { return e }

func (e extent) holds(t time.Time) bool { return !t.Before(e.first) && !t.After(e.last) }

// reaches reports whether e begins at or past a place, in the order of triggers
// by name and then of times newest first.
func (e extent) reaches(trigger string, t time.Time) bool {
	return e.trigger > trigger || e.trigger == trigger && !e.first.After(t)
}

type bounded interface{ bounds() extent }

// streamPage is what one read of a stream gave.
type streamPage[T bounded] struct {
	items []T
	// after is the key of the last row read and end its extent, if more may follow.
	after table.Key
	end   extent
}

// stream reads a tenant's rows by trigger, newest first, and holds one page. A
// page runs on into the next triggers, so small ones cost no read of their own.
// It only goes forwards.
type stream[T bounded] struct {
	span table.Range
	// start gives the key from which to read, to get every row that begins by a time.
	start func(trigger string, t time.Time) (table.Key, error)
	read  func(table.Range) (streamPage[T], error)

	page *streamPage[T]
}

func startAtTime(trigger string, t time.Time) (table.Key, error) { return table.Key{trigger, t}, nil }

func (s *stream[T]) load(from, after table.Key) error {
	span := s.span
	span.From, span.After = from, after
	page, err := s.read(span)
	s.page = &page
	return err
}

func (s *stream[T]) covers(trigger string, t time.Time) bool {
	return s.page != nil && (s.page.after == nil || s.page.end.reaches(trigger, t))
}

// reach reads until the page covers a place. It seeks only past a gap.
func (s *stream[T]) reach(trigger string, t time.Time) (err error) {
	if !s.covers(trigger, t.Add(time.Millisecond)) {
		var key table.Key
		if key, err = s.start(trigger, t); err == nil {
			err = s.load(key, nil)
		}
	}
	for err == nil && !s.covers(trigger, t) {
		err = s.load(nil, s.page.after)
	}
	return err
}

func (s *stream[T]) search(past func(extent) bool) int {
	return sort.Search(len(s.page.items), func(i int) bool { return past(s.page.items[i].bounds()) })
}

// from returns a trigger's items that begin by t. They are all that it has back
// to the time since, which is zero if it has no older ones.
func (s *stream[T]) from(trigger string, t time.Time) (items []T, since time.Time, err error) {
	if err := s.reach(trigger, t); err != nil {
		return nil, since, err
	}
	if s.page.after != nil && s.page.end.trigger == trigger {
		since = s.page.end.first
	}
	first := s.search(func(e extent) bool { return e.reaches(trigger, t) })
	end := s.search(func(e extent) bool { return e.trigger > trigger })
	return slices.Clip(s.page.items[first:end]), since, nil
}

// nextTrigger returns the first trigger after a name that has an item, or "".
func (s *stream[T]) nextTrigger(after string) (string, error) {
	if s.page == nil || s.page.after != nil && s.page.end.trigger <= after {
		if err := s.load(nil, table.Key{after}); err != nil {
			return "", err
		}
	}
	if i := s.search(func(e extent) bool { return e.trigger > after }); i < len(s.page.items) {
		return s.page.items[i].bounds().trigger, nil
	}
	return "", nil
}

// rowsPerProbe is the size of each read that oldestSince makes.
const rowsPerProbe = 64

// oldestSince returns the oldest row at or after a time, of rows that are keyed
// newest first. They cannot be read backwards, so it halves the time in between
// until one read takes in the rest.
func oldestSince[R any](r table.Reader, t *table.Table[R], prefix table.Key, since time.Time,
	at func(*R) time.Time, key func(time.Time) table.Key,
) (*R, error) {
	span := table.Range{Prefix: prefix, Through: key(since), Limit: rowsPerProbe}
	rows, err := t.Scan(r, span)
	for err == nil && len(rows) == rowsPerProbe {
		known := at(rows[len(rows)-1])
		middle := since.Add(known.Sub(since) / 2)
		span.From = key(middle)
		if rows, err = t.Scan(r, span); err == nil && len(rows) == 0 {
			since, span.From = middle, key(known)
			rows, err = t.Scan(r, span)
		}
	}
	if len(rows) == 0 {
		return nil, err
	}
	return rows[len(rows)-1], err
}
