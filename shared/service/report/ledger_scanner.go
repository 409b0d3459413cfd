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

// reaches reports whether a scan that has come to e has come to a trigger and
// time. Scans take triggers by name, and each trigger's times newest first.
func (e extent) reaches(trigger string, t time.Time) bool {
	return e.trigger > trigger || e.trigger == trigger && !e.first.After(t)
}

type bounded interface{ bounds() extent }

// scannerPage is the result of one read.
type scannerPage[T bounded] struct {
	items []T
	// after is the key of the last row read and end its extent, if more may follow.
	after table.Key
	end   extent
}

// scanner reads a tenant's rows by trigger, newest first, and holds one page of them. A page
// runs on into the next triggers, so that small triggers share a read. It cannot go back.
type scanner[T bounded] struct {
	keyRange table.Range
	// start gives the key from which to read, to get every row that begins by a time.
	start func(trigger string, t time.Time) (table.Key, error)
	read  func(table.Range) (scannerPage[T], error)

	page *scannerPage[T]
}

func startAtTime(trigger string, t time.Time) (table.Key, error) { return table.Key{trigger, t}, nil }

func (s *scanner[T]) load(from, after table.Key) error {
	keyRange := s.keyRange
	keyRange.From, keyRange.After = from, after
	page, err := s.read(keyRange)
	s.page = &page
	return err
}

func (s *scanner[T]) covers(trigger string, t time.Time) bool {
	return s.page != nil && (s.page.after == nil || s.page.end.reaches(trigger, t))
}

// reach reads until the page covers a trigger and time. If they directly follow
// the page it reads on, and otherwise it jumps to them.
func (s *scanner[T]) reach(trigger string, t time.Time) (err error) {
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

func (s *scanner[T]) search(past func(extent) bool) int {
	return sort.Search(len(s.page.items), func(i int) bool { return past(s.page.items[i].bounds()) })
}

// itemsFrom returns a trigger's items that begin at or before t, as far as the page holds them.
// They are complete back to the time since, which is zero if the trigger has no older ones.
func (s *scanner[T]) itemsFrom(trigger string, t time.Time) (items []T, since time.Time, err error) {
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
func (s *scanner[T]) nextTrigger(after string) (string, error) {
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
