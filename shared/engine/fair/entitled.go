package fair

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Demand is what one tenant asks of a pool.
type Demand struct {
	Weight float64
	Want   int // work in flight plus work that is ready
	Cap    int // the in-flight quota

	// Rate keeps Rate × MeanHold slots busy. MeanHold is how long an attempt holds
	// its slot; zero means unknown, and then the rate limits nothing.
	Rate       float64
	StrictRate bool
	MeanHold   time.Duration
}

// Entitled returns the slots that each demand for on-time work gets in a steady state. Work
// within its rate gets weighted max-min shares of the pool, less what the reserve
// keeps free. Work past a rate that is not strict shares what that leaves under
// its tier's ceiling. It is for display, and counts in parts of a slot; Pick does
// not use it.
func Entitled(l Limits, demands []Demand) []float64 {
	if l.Suspended {
		return make([]float64, len(demands))
	}
	tenants := make([]shareRange, len(demands))
	for i, d := range demands {
		tenants[i] = shareRange{weight: weightOrOne(d.Weight), most: d.usable()}
		if d.MeanHold > 0 {
			tenants[i].most = min(d.usable(), d.Rate*d.MeanHold.Seconds())
		}
	}
	for i, share := range waterFill(tenants, float64(l.Slots), float64(l.reserve())) {
		tenants[i].least, tenants[i].most = share, share
		if !demands[i].StrictRate {
			tenants[i].most = demands[i].usable()
		}
	}
	return waterFill(tenants, float64(l.Ceiling(fire.TierOverQuota)), 0)
}

func (d Demand) usable() float64 { return float64(max(0, min(d.Want, d.Cap))) }

// shareRange is the least and the most slots that a tenant can be given.
type shareRange struct{ weight, least, most float64 }

// breakpoint is a level at which a tenant's share starts to grow, or stops.
type breakpoint struct {
	level, slope float64 // slope is the change in the sum of the weights that are growing
	heaviest     float64 // the greatest weight of the tenants that stop here or higher
}

func breakpoints(tenants []shareRange) []breakpoint {
	points := make([]breakpoint, 0, 2*len(tenants))
	for _, t := range tenants {
		if t.most > t.least {
			points = append(points, breakpoint{t.least / t.weight, t.weight, 0}, breakpoint{t.most / t.weight, -t.weight, t.weight})
		}
	}
	slices.SortFunc(points, func(a, b breakpoint) int { return cmp.Compare(a.level, b.level) })
	for i := len(points) - 2; i >= 0; i-- {
		points[i].heaviest = max(points[i].heaviest, points[i+1].heaviest)
	}
	return points
}

// waterFill raises one level of slots per weight for all tenants, until the slots run
// out. It enters the reserve only until a growing tenant holds as many as are free.
func waterFill(tenants []shareRange, slots, reserve float64) []float64 {
	free := slots
	for _, t := range tenants {
		free -= t.least
	}
	var level, slope float64
	for _, b := range breakpoints(tenants) {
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
