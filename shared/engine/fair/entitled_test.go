package fair_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
)

func TestEntitled(t *testing.T) {
	type demands = []fair.Demand
	wants := func(weight float64, want int) fair.Demand { return fair.Demand{Weight: weight, Want: want, Cap: 200} }
	// limited wants 200 slots, and its rate keeps 10 busy.
	limited := func(strict bool) fair.Demand {
		return fair.Demand{Weight: 9, Want: 200, Cap: 200, Rate: 5, StrictRate: strict, MeanHold: 2 * time.Second}
	}
	usual := func(slots int) fair.Limits { return fair.Limits{Slots: slots, Headroom: 0.1} }
	for name, c := range map[string]struct {
		limits  fair.Limits
		demands demands
		want    []float64
	}{
		"by weight":                {usual(40), demands{wants(3, 99), wants(1, 99)}, []float64{27, 9}},
		"under one slot":           {usual(1), demands{wants(3, 9), wants(1, 9)}, []float64{0.75, 0.25}},
		"unused share flows":       {fair.Limits{Slots: 40}, demands{wants(3, 4), wants(1, 99), wants(1, 0)}, []float64{4, 36, 0}},
		"capped":                   {fair.Limits{Slots: 1000}, demands{wants(1, 999), wants(1, 7)}, []float64{200, 7}},
		"not ahead in the reserve": {usual(100), demands{wants(29, 99), wants(1, 99)}, []float64{87, 3}},
		"into the reserve":         {usual(100), slices.Repeat(demands{wants(1, 99)}, 19), slices.Repeat([]float64{5}, 19)},
		"suspended":                {fair.Limits{Slots: 40, Suspended: true}, demands{wants(1, 9)}, []float64{0}},

		"a strict rate in an idle pool":  {usual(100), demands{limited(true)}, []float64{10}},
		"past the rate in an idle pool":  {usual(100), demands{limited(false)}, []float64{90}},
		"past the rate in a busy pool":   {usual(100), demands{limited(false), wants(1, 99)}, []float64{10, 80}},
		"past the rate, on what is left": {usual(100), demands{limited(false), wants(1, 50)}, []float64{40, 50}},
		"a rate, with no length known":   {usual(100), demands{{Want: 50, Cap: 200, Rate: 1, StrictRate: true}}, []float64{50}},
	} {
		expect(t, name, fair.Entitled(c.limits, c.demands), c.want)
	}
}
