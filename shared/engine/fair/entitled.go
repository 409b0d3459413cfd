package fair

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Demand is one tenant's call on a pool.
type Demand struct {
	Weight float64
	Want   int // work in flight plus work that is ready
	Cap    int // the in-flight quota

	// Rate keeps Rate × MeanHold slots busy. MeanHold is how long an attempt holds
	// its slot; zero means unknown, and then the rate bounds nothing.
	Rate       float64
	StrictRate bool
	MeanHold   time.Duration
}

// Entitled returns the slots that each demand for on-time work settles at. Work
// within its rate gets weighted max-min shares of the pool, less what the reserve
// keeps free. Work past a rate that is not strict shares what that leaves under
// its tier's ceiling. It is for display, and counts in parts of a slot; Pick does
// not use it.
func Entitled(l Limits, demands []Demand) []float64 {
	if l.Suspended {
		return make([]float64, len(demands))
	}
	tenants := make([]bounds, len(demands))
	for i, d := range demands {
		tenants[i] = bounds{weight: weightOrOne(d.Weight), most: d.usable()}
		if d.MeanHold > 0 {
			tenants[i].most = min(d.usable(), d.Rate*d.MeanHold.Seconds())
		}
	}
	for i, share := range fill(tenants, float64(l.Slots), float64(l.reserve())) {
		tenants[i].least, tenants[i].most = share, share
		if !demands[i].StrictRate {
			tenants[i].most = demands[i].usable()
		}
	}
	return fill(tenants, float64(l.Ceiling(fire.TierOverQuota)), 0)
}

func (d Demand) usable() float64 { return float64(max(0, min(d.Want, d.Cap))) }

type bounds struct{ weight, least, most float64 }

// bend is a level at which a tenant starts to grow, or stops.
type bend struct {
	level, slope float64
	heaviest     float64 // of the tenants that stop here or higher
}

func bendsOf(tenants []bounds) []bend {
	bends := make([]bend, 0, 2*len(tenants))
	for _, t := range tenants {
		if t.most > t.least {
			bends = append(bends, bend{t.least / t.weight, t.weight, 0}, bend{t.most / t.weight, -t.weight, t.weight})
		}
	}
	slices.SortFunc(bends, func(a, b bend) int { return cmp.Compare(a.level, b.level) })
	for i := len(bends) - 2; i >= 0; i-- {
		bends[i].heaviest = max(bends[i].heaviest, bends[i+1].heaviest)
	}
	return bends
}

// fill raises a common level of slots per weight. It stops inside the reserve,
// where a tenant that wants more holds as many slots as are free.
func fill(tenants []bounds, slots, reserve float64) []float64 {
	free := slots
	for _, t := range tenants {
		free -= t.least
	}
	var level, slope float64
	for _, b := range bendsOf(tenants) {
		rise := b.level - level
		if slope > tolerance {
			room := max(0, (free-reserve)/slope, (free-b.heaviest*level)/(slope+b.heaviest))
			if room < rise {
				level += room
				break
			}
		}
		free -= slope * rise
		level, slope = b.level, slope+b.slope
	}
	shares := make([]float64, len(tenants))
	for i, t := range tenants {
		shares[i] = min(t.most, max(t.least, level*t.weight))
	}
	return shares
}
