package simulate_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/emulator/simulate"
	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

var update = flag.Bool("update", false, "record the example's report again")

func read(t testing.TB, text string) simulate.Scenario {
	t.Helper()
	var s simulate.Scenario
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t *testing.T, text string) simulate.Result {
	t.Helper()
	r, err := simulate.Run(t.Context(), read(t, text), fair.ByShare)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheExampleGivesItsRecordedReport(t *testing.T) {
	const path = "testdata/example.txt"
	c, err := simulate.Compare(t.Context(), read(t, simulate.Example))
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(c.Report()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), c.Report()); diff != "" {
		t.Errorf("the report changed; run with -update if it should have:\n%s", diff)
	}
}

func TestEveryFireOfALoadIsAccountedFor(t *testing.T) {
	for load, want := range map[string]int{
		`"rate": 2`: 200,
		`"rate": 2, "from": "10s", "until": "20s"`: 20,
		`"ramp_to": 4`:                                200,
		`"rate": 4, "ramp_to": 0`:                     200,
		`"burst": 7, "from": "99s"`:                   7,
		`"burst": 7, "every": "30s"`:                  28,
		`"burst": 4, "every": "30s", "spread": "20s"`: 14,
		`"burst": 9, "lane": "backfill"`:              9,
	} {
		row := run(t, `{"duration": "100s", "pool": {"slots": 1},
			"tenants": [{"name": "a", "replicas": 2, "loads": [{"job": "1s", `+load+`}]}]}`).Rows[0]
		if got := row.Done + row.Running + row.Waiting; got != 2*want {
			t.Errorf("%s: %d fires, want %d", load, got, 2*want)
		}
	}
}

func TestMeasuresAQueueWorkedOutOnPaper(t *testing.T) {
	r := run(t, `{"duration": "101s", "pool": {"slots": 1}, "tenants": [{"name": "a", "loads": [{"burst": 150, "job": "1s"}]}]}`)
	row := r.Rows[0]
	if row.Done != 101 || row.Waiting != 49 || row.OldestWaiting != 101*second || row.Lateness.Max != 100*second ||
		!near(row.Lateness.P50.Std().Seconds(), 50, 0.5) || !near(row.Lateness.P99.Std().Seconds(), 99, 1) ||
		!near(r.Utilization, 1, 1e-6) || !near(row.Share.Entitled, 1, 1e-6) || len(row.Series.Slots) != simulate.Samples {
		t.Errorf("got %+v", r)
	}
}

func TestAnOutageDrainsThroughCatchUp(t *testing.T) {
	r := run(t, `{"duration": "1h30m", "grace": "0s", "pool": {"slots": 100}, "outages": [{"from": "10m", "until": "40m"}],
		"tenants": [{"name": "a", "loads": [{"burst": 500, "every": "1m", "spread": "1m", "job": "1s"}]}]}`)
	onTime, catchUp := r.Rows[0], r.Rows[1]
	if onTime.Lateness.Max != 0 || catchUp.Done+catchUp.Running+catchUp.Waiting != 15_000 || catchUp.Waiting > 0 {
		t.Errorf("onTime lateness %+v; catch-up %+v", onTime.Lateness, catchUp)
	}
	if most := slices.Max(catchUp.Series.Slots); math.Round(most) != 5 {
		t.Errorf("catch-up held %.1f slots, want the 5 that a tenth of the rate fills", most)
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := simulate.Compare(ctx, read(t, simulate.Example)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBadScenariosNameTheField(t *testing.T) {
	const good = `{"duration": "1h", "tenants": [{"name": "a", "loads": [{"job": "1s", "rate": 1}]}]}`
	for _, c := range []struct{ old, replacement, field string }{
		{good, `{"duration": "1h"}`, "tenants"},
		{`"1h"`, `"8d"`, "duration"},
		{`"1h"`, `"1h", "pool": {"slots": 0}`, "pool.slots"},
		{`"1h"`, `"1h", "pool": {"headroom": 1}`, "pool.headroom"},
		{`"1h"`, `"1h", "outages": [{"from": "1m", "until": "3m"}, {"from": "2m", "until": "4m"}]`, "outages.1.from"},
		{`"a"`, `"\u001b[2J"`, "tenants.0.name"},
		{`"a"`, `"a", "weight": 0`, "tenants.0.weight"},
		{`"a"`, `"a", "replicas": 10001`, "tenants.0.replicas"},
		{`"a"`, `"a", "weight_changes": [{"at": "2h", "weight": 1}]`, "tenants.0.weight_changes.0.at"},
		{`}]}]`, `}]}, {"name": "a", "loads": [{"job": "1s", "rate": 1}]}]`, "tenants.1.name"},
		{`"1s"`, `"2s", "job_max": "1s"`, "tenants.0.loads.0.job_max"},
		{`"1s"`, `"1s", "lane": "fast"`, "tenants.0.loads.0.lane"},
		{`"1s"`, `"1s", "burst": 5`, "tenants.0.loads.0.burst"},
		{`"1s"`, `"1s", "every": "1m"`, "tenants.0.loads.0.every"},
		{`"rate": 1`, `"rate": 0`, "tenants.0.loads.0.rate"},
		{`"rate": 1`, `"rate": 1000000`, "tenants"},
	} {
		err := read(t, strings.Replace(good, c.old, c.replacement, 1)).Validate()
		if bad, ok := errors.AsType[*invalid.Error](err); !ok || bad.Field != c.field {
			t.Errorf("%.60s: got %v, want an error for %s", c.replacement, err, c.field)
		}
	}
}

// BenchmarkHour simulates 3.6 million fires of 1,000 tenants in a pool that is just over full.
func BenchmarkHour(b *testing.B) {
	s := read(b, `{"duration": "1h", "tenants": [
		{"name": "a", "replicas": 1000, "loads": [{"rate": 1, "job": "100ms", "job_max": "2s"}]}]}`)
	for b.Loop() {
		if _, err := simulate.Run(b.Context(), s, fair.ByShare); err != nil {
			b.Fatal(err)
		}
	}
}
