package control

import (
	"encoding/base64"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Page selects part of a list. Limit is at least 1.
type Page struct {
	Cursor string
	Limit  int
}

const (
	// scanStep is how many rows a list reads at once. Rows may be large.
	scanStep = 100
	// pageBudget ends a page early. Each row costs rowCost, and its size if
	// that can be great.
	pageBudget = 8 << 20
	rowCost    = 1 << 10
)

// listing pages through rows whose key is a prefix and a name.
type listing[R any] struct {
	table  *table.Table[R]
	prefix table.Key
	name   func(*R) string
	// startsWith, keep and size are optional.
	startsWith string
	keep       func(*R) bool
	size       func(*R) int
}

// read returns the rows of a page, and the cursor of the next if there is one.
func (l listing[R]) read(r table.Reader, page Page) (kept []*R, next string, err error) {
	last, err := page.after()
	if err != nil {
		return nil, "", err
	}
	for spent := 0; ; {
		span := table.Range{Prefix: l.prefix, Limit: min(page.Limit, scanStep) + 1}
		if l.startsWith != "" {
			span.From, span.Before = table.Key{l.startsWith}, table.Key{l.startsWith + "\x7f"} // names are ASCII
		}
		if last != "" {
			span.From, span.After = nil, table.Key{last}
		}
		rows, err := store.Readable(l.table.Scan(r, span))
		if err != nil {
			return nil, "", err
		}
		for _, row := range rows {
			if len(kept) == page.Limit || spent > pageBudget {
				return kept, cursorAfter(last), nil
			}
			last, spent = l.name(row), spent+rowCost
			if l.size != nil {
				spent += l.size(row)
			}
			if l.keep == nil || l.keep(row) {
				kept = append(kept, row)
			}
		}
		if len(rows) < span.Limit {
			return kept, "", nil
		}
	}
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
