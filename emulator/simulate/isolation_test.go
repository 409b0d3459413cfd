package simulate_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/simulate"
)

func hangingCrowds() (figures []figure) {
	for tenants, want := range map[int]int{10: 90, 100: 9} {
		s := simulate.Scenario{Duration: 10 * minute, Tenants: []simulate.Tenant{
			{Name: "hanging", Replicas: &tenants, Loads: []simulate.Load{{Burst: 2000, Job: 3 * minute}}},
			{Name: "quiet", Loads: []simulate.Load{{Rate: 1, From: 5 * second, Until: 8 * minute, Job: second / 2}}},
		}}
		figures = append(figures, figure{fmt.Sprintf("%d tenants hang together", tenants), s, func(r simulate.Result) (string, bool) {
			free, quiet := r.Slots-r.Rows[0].Running, r.Rows[1]
			return fmt.Sprintf("%d slots free, quiet p50 %s and max %s", free, quiet.Lateness.P50, quiet.Lateness.Max),
				free == want && quiet.Lateness.Max == 0 && quiet.Waiting == 0
		}})
	}
	return figures
}

func threeWeights() figure {
	s := simulate.Scenario{Duration: 10 * minute}
	for weight, replicas := range map[float64]int{1: 7, 3: 7, 10: 6} {
		t := flooding(fmt.Sprintf("w%02v", weight), weight, 200, lengths{5 * second, 15 * second})
		t.Replicas, t.Loads = &replicas, append(t.Loads, simulate.Load{Burst: 200, Job: 5 * second, JobMax: 15 * second})
		s.Tenants = append(s.Tenants, t)
	}
	slices.SortFunc(s.Tenants, func(a, b simulate.Tenant) int { return strings.Compare(a.Name, b.Name) })
	return figure{"twenty tenants at 1:3:10", s, func(r simulate.Result) (string, bool) {
		measured, ok := "slots each:", true
		for i, want := range []float64{11, 31, 101} {
			each := r.Rows[i].Share.Slots / float64(r.Rows[i].Replicas)
			measured, ok = fmt.Sprintf("%s %.1f", measured, each), ok && near(each, want, 0.5)
		}
		return measured, ok
	}}
}

func rush() figure {
	once := []simulate.Load{{Burst: 1, Job: second}}
	s := simulate.Scenario{Duration: minute, Pool: simulate.Pool{Slots: new(10)}, Tenants: []simulate.Tenant{
		{Name: "light", Replicas: new(100), Loads: once},
		{Name: "heavy", Replicas: new(20), Weight: new(10.0), Loads: once},
	}}
	return figure{"a rush of 120 tenants on 10 slots", s, func(r simulate.Result) (string, bool) {
		light, heavy := r.Rows[0].Lateness, r.Rows[1].Lateness
		// Each median lies between two whole seconds: half of the fires start by the lower.
		return fmt.Sprintf("heavy p50 %s and max %s, light p50 %s and max %s", heavy.P50, heavy.Max, light.P50, light.Max),
			heavy.Max == second && near(light.P50.Std().Seconds(), 6.5, 0.6) && light.Max == 11*second
	}}
}

func backfillBesideAFlood() figure {
	s := simulate.Scenario{Duration: 10 * minute, Pool: simulate.Pool{Slots: new(100)}, Tenants: []simulate.Tenant{
		{Name: "flood", Loads: []simulate.Load{{Burst: 10_000, Job: 5 * second, JobMax: 15 * second}}},
		{Name: "backfill", Loads: []simulate.Load{{Lane: "backfill", Burst: 1000, From: minute, Job: second}}},
	}}
	return figure{"a backfill beside a flood", s, func(r simulate.Result) (string, bool) {
		backfill := r.Rows[1]
		return fmt.Sprintf("%d fires done in 9 minutes", backfill.Done), backfill.Done == 540 && backfill.LongestStall == 0
	}}
}

func TestNoResultDependsOnNamesOrOnTheOrderOfTheFile(t *testing.T) {
	const scenario = `{"duration": "2m", "pool": {"slots": 10}, "tenants": [
		{"name": "a", "replicas": 30, "loads": [{"burst": 1, "job": "1s"}, {"burst": 1, "job": "3s"}]},
		{"name": "b", "replicas": 30, "loads": [{"burst": 2, "job": "2s"}, {"rate": 0.1, "job": "1s", "job_max": "2s"}]},
		{"name": "c", "replicas": 30, "weight": 10, "loads": [{"burst": 1, "job": "1s"}, {"burst": 1, "job": "3s"}]}]}`
	want, err := simulate.Compare(t.Context(), read(t, scenario))
	if err != nil {
		t.Fatal(err)
	}
	reordered := read(t, scenario)
	slices.Reverse(reordered.Tenants)
	for i, name := range []string{"a", "b", "c"} {
		reordered.Tenants[i].Name = name
		slices.Reverse(reordered.Tenants[i].Loads)
	}
	got, err := simulate.Compare(t.Context(), reordered)
	if err != nil {
		t.Fatal(err)
	}
	for _, rows := range [][]simulate.Row{got.ByShare.Rows, got.ByArrival.Rows} {
		rows[0].Tenant, rows[2].Tenant = "c", "a"
		slices.Reverse(rows)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("reversed and renamed:\n%s\nas written:\n%s", got.Report(), want.Report())
	}
}

func TestOnlyAnOutageMovesFiresToCatchUp(t *testing.T) {
	// When the outage begins, the pool has already held 300 fires for five minutes.
	for until, want := range map[string]int{"5m59s": 0, "6m1s": 300} {
		r := run(t, `{"duration": "7m", "pool": {"slots": 1}, "outages": [{"from": "5m", "until": "`+until+`"}],
			"tenants": [{"name": "a", "loads": [{"burst": 600, "job": "1s"}]}]}`)
		if onTime := r.Rows[0]; 600-onTime.Done-onTime.Running-onTime.Waiting != want {
			t.Errorf("an outage until %s left %+v on time, want %d of 600 moved", until, onTime, want)
		}
	}
}

func TestEntitledFollowsRates(t *testing.T) {
	for _, strict := range []string{"true", "false"} {
		r := run(t, `{"duration": "10m", "pool": {"slots": 100}, "tenants": [
			{"name": "limited", "weight": 5, "strict_rate": `+strict+`, "quotas": {"rate": 5}, "loads": [{"rate": 100, "job": "1s", "job_max": "3s"}]},
			{"name": "other", "loads": [{"rate": 20, "job": "5s", "job_max": "15s"}]}]}`)
		if share := r.Rows[0].Share; !near(share.Entitled, 10.0/90, 0.005) || !near(share.Got, share.Entitled, 0.005) {
			t.Errorf("strict %s: got %+v, want the 10 slots in 90 that the rate keeps busy", strict, share)
		}
	}
}

func TestAnyHeadroomThatAPoolMayHaveIsSimulated(t *testing.T) {
	r := run(t, `{"duration": "1m", "pool": {"slots": 100, "headroom": 0.99},
		"tenants": [{"name": "a", "loads": [{"burst": 200, "job": "1h"}]}]}`)
	if got := r.Rows[0].Running; got != 50 {
		t.Errorf("%d running, want the half of the pool that one tenant can take from the reserve", got)
	}
}
