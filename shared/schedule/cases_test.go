package schedule_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/prerequisite"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

// TestCronCases runs cases gathered from other cron libraries' test suites.
// They are not ours to distribute, so they live beside the checkout.
func TestCronCases(t *testing.T) {
	path := cmp.Or(os.Getenv("FAIRLANE_CRON_CASES"), "../../../shared/data/cron-cases.jsonl")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		prerequisite.Missing(t, "cron-cases.jsonl: put it in shared/data beside the checkout, or set FAIRLANE_CRON_CASES to its path")
	}
	if err != nil {
		t.Fatal(err)
	}

	cases := 0
	for line := range bytes.Lines(data) {
		var c struct {
			Expr, TZ string
			After    time.Time
			Next     []time.Time
			Invalid  bool
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		cases++
		s, err := schedule.New(schedule.Spec{Cron: c.Expr, TimeZone: c.TZ}, schedule.Identity{})
		switch {
		case c.Invalid && fieldOf(err) != "cron":
			t.Errorf("%q: error = %v, want one that names cron", c.Expr, err)
		case !c.Invalid && err != nil:
			t.Errorf("%q: %v", c.Expr, err)
		case !c.Invalid:
			if err := checkNextInstants(s, c.After, c.Next); err != nil {
				t.Errorf("%q in %s: %v", c.Expr, c.TZ, err)
			}
		}
	}
	if cases == 0 {
		t.Fatalf("%s holds no cases", path)
	}
	t.Logf("%d cases", cases)
}
