package report

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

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

// parsePage returns where a page starts, and the most items that it may hold.
func parsePage(page paging.Page) (after position, limit int, err error) {
	limit, err = paging.CheckLimit("limit", page.Limit, paging.DefaultLimit)
	after, ok := paging.Decode[position](page.Cursor)
	if err == nil && (!ok || table.CheckTime(after.At) != nil) {
		err = invalid.Field("cursor", "is not the next of an earlier page")
	}
	return after, limit, err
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
