package fair

import (
	"cmp"
	"slices"
)

// Demand is one tenant's call on a pool.
type Demand struct {
	Weight float64
	Want   int // work in flight plus work that is ready
	Cap    int // the in-flight quota
}

// Entitled returns the slots that each demand settles at when all are on-time
// work within its rate: weighted max-min shares, with the pool's reserve open
// only to tenants that hold less than it. It is for display; Pick does not use it.
func Entitled(l Limits, demands []Demand) []float64 {
	if l.Suspended {
		return make([]float64, len(demands))
	}
	reserve := l.reserve()
	small, whole := make([]bounds, len(demands)), make([]bounds, len(demands))
	smallSlots := 0
	for i, d := range demands {
		weight, most := weightOrOne(d.Weight), max(0, min(d.Want, d.Cap))
		least := min(most, reserve)
		small[i] = bounds{weight: weight, most: float64(least)}
		whole[i] = bounds{weight: weight, least: float64(least), most: float64(most)}
		smallSlots += least
	}
	if smallSlots >= l.Slots-reserve {
		return fill(small, float64(l.Slots)) // nobody gets to grow past the reserve
	}
	return fill(whole, float64(l.Slots-reserve))
}

type bounds struct{ weight, least, most float64 }

// fill raises a common level of slots per weight until the slots are used up.
func fill(tenants []bounds, slots float64) []float64 {
	type bend struct{ level, slope float64 }
	bends := make([]bend, 0, 2*len(tenants))
	for _, t := range tenants {
		slots -= t.least
		if t.most > t.least {
			bends = append(bends, bend{t.least / t.weight, t.weight}, bend{t.most / t.weight, -t.weight})
		}
	}
	slices.SortFunc(bends, func(a, b bend) int { return cmp.Compare(a.level, b.level) })

	var level, slope float64
	for _, b := range bends {
		needed := slope * (b.level - level)
		if needed > slots {
			level += slots / slope
			break
		}
		slots -= needed
		level, slope = b.level, slope+b.slope
	}
	shares := make([]float64, len(tenants))
	for i, t := range tenants {
		shares[i] = min(t.most, max(t.least, level*t.weight))
	}
	return shares
}
