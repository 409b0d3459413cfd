package paging

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

type item struct{ Owner, Name string }

var items = table.Define[item]("Items", 2)

func nameOf(i int) string { return fmt.Sprintf("n%05d", i) }

// viewItems calls read on a store in which acme owns n items.
func viewItems(t *testing.T, n int, read func(table.Reader) error) {
	t.Helper()
	db, err := embedded.Open(embedded.Options{Schemas: []*table.Schema{items.Schema()}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Update(t.Context(), func(w table.Writer) error {
		for i := range n {
			items.Put(w, &item{"acme", nameOf(i)})
		}
		return nil
	})
	if err == nil {
		err = db.View(t.Context(), read)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheTagsOfPageAgreeWithTheConstants(t *testing.T) {
	page := reflect.TypeFor[Page]()
	cursor, limit := page.Field(0).Tag, page.Field(1).Tag
	if cursor.Get("maxLength") != strconv.Itoa(maxCursor) ||
		limit.Get("maximum") != strconv.Itoa(MaxLimit) || limit.Get("default") != strconv.Itoa(DefaultLimit) {
		t.Errorf("the tags are %q and %q", cursor, limit)
	}
}

func TestDecodeTakesOnlyWhatEncodeCouldGive(t *testing.T) {
	type position struct {
		Name string `json:"n"`
	}
	const released = "eyJuIjoiYSJ9" // {"n":"a"}
	if got, ok := Decode[position](released); !ok || got.Name != "a" || Encode(got) != released {
		t.Errorf("got %+v, %t", got, ok)
	}
	for _, bad := range []string{"!", "bm8", Encode([]int{1}), Encode(position{strings.Repeat("a", maxCursor)})} {
		if _, ok := Decode[position](bad); ok {
			t.Errorf("accepted %.20q", bad)
		}
	}
}

func TestByNameEndsAPageEarlyAndLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		list ByName[item]
		want []int // the length of each page
	}{
		"small rows":    {ByName[item]{}, []int{1000, 1000, 1000, 1000, 200}},
		"large rows":    {ByName[item]{StartsWith: "n0000", Bytes: func(*item) int { return 1 << 20 }}, []int{3, 3, 3, 1}},
		"rare matches":  {ByName[item]{Keep: func(i *item) bool { return i.Name == nameOf(4096) }}, []int{0, 1}},
		"oversize rows": {ByName[item]{StartsWith: nameOf(0), Bytes: func(*item) int { return 2 * maxPageBytes }}, []int{1}},
	} {
		c.list.Table, c.list.Prefix = items, table.Key{"acme"}
		var got []int
		viewItems(t, 4200, func(r table.Reader) error {
			for page := (Page{Limit: MaxLimit}); ; {
				rows, next, err := c.list.Read(r, page)
				if got, page.Cursor = append(got, len(rows)), next; next == "" || err != nil || len(got) > len(c.want) {
					return err
				}
			}
		})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got pages of %v, want %v", name, got, c.want)
		}
	}
}

func TestFilterStopsAtItsBoundAndSaysWhere(t *testing.T) {
	viewItems(t, MaxRowsScanned+MaxLimit, func(r table.Reader) error {
		scanned := 0
		kept, resumeAfter, err := Filter(r, items, table.Range{}, DefaultLimit, func(*item) bool { scanned++; return false })
		if len(kept) > 0 || scanned < MaxRowsScanned || resumeAfter == nil || resumeAfter.Name != nameOf(scanned-1) {
			t.Errorf("kept %d of %d rows, and resumes after %+v", len(kept), scanned, resumeAfter)
		}
		return err
	})
}
