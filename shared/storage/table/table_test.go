package table_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func define[R any](keyColumns int, index ...string) func() {
	return func() {
		if rows := table.Define[R]("Rows", keyColumns); index != nil {
			rows.Index("Other", index...)
		}
	}
}

func TestBadDefinitionsPanic(t *testing.T) {
	type pair struct{ A, B, C int }
	for mention, call := range map[string]func(){
		"0 key columns":       define[pair](0),
		"4 key columns":       define[pair](4),
		"must be a string":    define[struct{ A float64 }](1),
		"Id appears twice":    define[struct{ ID, Id int }](1), //nolint:revive // Spanner ignores case
		"A is repeated":       define[pair](2, "A", "A"),
		"C is repeated or is": define[pair](2, "A", "C"),
		"has 1 of the 2":      define[pair](2, "B"),
		`unknown tag option "up"`: define[struct {
			A int `table:"up"`
		}](1),
		"not in the key": define[struct {
			A, B int `table:"desc"`
		}](1),
		"must be a time.Time": define[struct {
			A int `table:"commit"`
		}](1),
		"tagged expires, not C": define[struct {
			A    int
			B, C time.Time `table:"expires"`
		}](1),
	} {
		t.Run(mention, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, mention) {
					t.Errorf("got the panic %q", got)
				}
			}()
			call()
		})
	}
}
