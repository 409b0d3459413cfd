package control

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Page selects part of a list. Limit is at least 1.
type Page struct {
	Cursor string
	Limit  int
}

const (
	// A list reads scanStep rows at once, or fewer if they may come to more than stepBytes.
	scanStep  = 100
	stepBytes = 12 << 20
	// usualMaxRow allows for a description or a reason of 1,000 characters.
	usualMaxRow = 8 << 10
	// pageBytes ends a page early. Each row that is looked at counts as rowBytes,
	// and each that is kept as its size too, if that can be great.
	pageBytes = 4 << 20
	rowBytes  = 1 << 10
)

// listing pages through rows whose key is a prefix and a name.
type listing[R any] struct {
	table  *table.Table[R]
	prefix table.Key
	name   func(*R) string
	// The rest is optional.
	startsWith string
	keep       func(*R) bool
	size       func(*R) int
	maxRow     int
	// among limits the list to these names, in order.
	among []string
}

// read returns the rows of a page, and the cursor of the next if there is one.
// It spends the memory that they and their reply take.
func (l listing[R]) read(r table.Reader, page Page) (kept []*R, next string, err error) {
	last, err := page.after()
	if err != nil {
		return nil, "", err
	}
	maxRow := cmp.Or(l.maxRow, usualMaxRow)
	step := min(page.Limit, scanStep, stepBytes/maxRow) + 1
	if l.among != nil {
		step = min(step, len(l.among))
	}
	if err := budget.Charge(r.Context(), step*maxRow); err != nil {
		return nil, "", err
	}
	skippedBytes, keptBytes := 0, 0
	for more := true; more && next == ""; {
		var rows []*R
		var end string
		if rows, end, err = l.readAfter(r, last, step); err != nil {
			return nil, "", err
		}
		for _, row := range rows {
			keep, size := l.keep == nil || l.keep(row), rowBytes
			if keep && l.size != nil {
				size += l.size(row)
			}
			if spent := skippedBytes + keptBytes; len(kept) == page.Limit || spent > 0 && spent+size > pageBytes {
				next = cursorAfter(last)
				break
			}
			if last = l.name(row); keep {
				kept, keptBytes = append(kept, row), keptBytes+size
			} else {
				skippedBytes += size
			}
		}
		last, more = end, end != ""
	}
	return kept, next, budget.Charge(r.Context(), budget.ReplyCopies*keptBytes)
}

// readAfter reads up to limit rows after a name. If more may follow, it also
// returns the name to go on from.
func (l listing[R]) readAfter(r table.Reader, last string, limit int) (rows []*R, end string, err error) {
	if l.among != nil {
		var keys []table.Key
		for _, name := range l.among {
			if name > last && len(keys) < limit {
				keys, end = append(keys, table.Key{name}), name
			}
		}
		rows, err = l.table.GetMany(store.SkipDamaged(r), keys)
		return slices.DeleteFunc(rows, func(row *R) bool { return row == nil }), end, err
	}
	span := table.Range{Prefix: l.prefix, Limit: limit}
	if l.startsWith != "" {
		span.From, span.Before = table.Key{l.startsWith}, table.Key{l.startsWith + "\x7f"} // names are ASCII
	}
	if last != "" {
		span.From, span.After = nil, table.Key{last}
	}
	if rows, err = l.table.Scan(store.SkipDamaged(r), span); len(rows) == limit {
		end = l.name(rows[limit-1])
	}
	return rows, end, err
}

func cursorAfter(name string) string { return base64.RawURLEncoding.EncodeToString([]byte(name)) }

func (p Page) after() (string, error) {
	name, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if p.Cursor != "" && (err != nil || fire.CheckName("", string(name)) != nil) {
		return "", invalid.Field("cursor", "is not one that this list gave out")
	}
	return string(name), nil
}

func listOf[R, T any](rows []*R, next string, describe func(*R) T) wire.List[T] {
	list := wire.List[T]{Items: make([]T, len(rows)), Next: next}
	for i, row := range rows {
		list.Items[i] = describe(row)
	}
	return list
}
