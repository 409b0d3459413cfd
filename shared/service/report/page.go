package report

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	maxCursor    = 1024
	// scanBudget bounds the rows that one page of a filtered list looks at.
	// Past it the page is short, or empty, and still has a cursor.
	scanBudget = 20_000
)

// Page asks for the part of a list that follows Cursor. Both may be zero.
type Page struct {
	Cursor string
	Limit  int
}

// position is a place in a list. Every list here is ordered by a time and up to
// two names. The zero position is the start.
type position struct {
	At   time.Time `json:"a,omitzero"`
	Name string    `json:"n,omitempty"`
	Tag  string    `json:"t,omitempty"`
}

func positionOf(id fire.ID) position { return position{id.Instant, id.Trigger, id.Tag} }

func (p position) isStart() bool { return p == position{} }

// compare is the order of Fires: newest first, and then by name.
func (p position) compare(o position) int {
	return cmp.Or(o.At.Compare(p.At), cmp.Compare(p.Name, o.Name), cmp.Compare(p.Tag, o.Tag))
}

func (p position) cursor() string {
	text, _ := json.Marshal(p) // fails only for a year that the store cannot hold
	return base64.RawURLEncoding.EncodeToString(text)
}

func (p Page) open() (after position, limit int, err error) {
	if p.Limit < 0 || p.Limit > maxLimit {
		return after, 0, invalid.Field("limit", "must be between 1 and %d", maxLimit)
	}
	if p.Cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(p.Cursor)
		if err != nil || len(text) > maxCursor || json.Unmarshal(text, &after) != nil || table.CheckTime(after.At) != nil {
			return after, 0, invalid.Field("cursor", "is not the next of an earlier page")
		}
	}
	return after, cmp.Or(p.Limit, defaultLimit), nil
}

// newestFirst bounds a range whose next column is a descending time. after is
// the rest of the key of the last row seen, if there is one.
func newestFirst(prefix table.Key, w Window, p position, after table.Key) table.Range {
	span := table.Range{Prefix: prefix}
	if !p.isStart() && (w.To.IsZero() || p.At.Before(w.To)) {
		span.After = after
	} else if !w.To.IsZero() {
		span.After = table.Key{w.To}
	}
	if !w.From.IsZero() {
		span.Through = table.Key{w.From}
	}
	return span
}

// filteredPage lists the rows of one range that show accepts.
func filteredPage[R, T any](r table.Reader, t *table.Table[R], span table.Range, limit int,
	at func(*R) position, show func(*R) (T, bool),
) (wire.List[T], error) {
	list := wire.List[T]{Items: []T{}}
	var last *R
	for seen := 0; seen < scanBudget; seen += span.Limit {
		span.Limit = chunk(limit, seen)
		rows, err := t.Scan(r, span)
		if err != nil {
			return list, err
		}
		for _, row := range rows {
			if item, ok := show(row); ok {
				if len(list.Items) == limit {
					list.Next = at(last).cursor()
					return list, nil
				}
				list.Items = append(list.Items, item)
			}
			last = row
		}
		if len(rows) < span.Limit {
			return list, nil
		}
		span = span.ResumeAfter(t.KeyOf(last))
		if len(list.Items) == limit {
			break
		}
	}
	list.Next = at(last).cursor()
	return list, nil
}

// chunk is how many rows to read next: a page at first, and more while a filter
// lets few through.
func chunk(limit, seen int) int { return max(limit+1, min(seen, maxLimit)) }
