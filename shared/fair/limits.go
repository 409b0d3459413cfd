package fair

import "math"

const (
	catchUpFraction  = 0.1 // of the pool's slots, the tenant's cap and the tenant's rate
	backfillFraction = 0.7 // of the tenant's cap

	// tolerance absorbs binary rounding, so that 70% of 10 is 7 and not 6.
	tolerance = 1e-9
)

// Limits are the settings of a pool.
type Limits struct {
	Slots     int
	Headroom  float64 // the fraction of Slots by which each tier's ceiling steps down
	Suspended bool
}

// Ceiling returns the total in flight at which the tier stops starting work.
func (l Limits) Ceiling(tier Tier) int {
	return portion(l.Slots, 1-float64(tier)*l.Headroom)
}

// reserve is the number of last slots kept for tenants that hold fewer than that many.
func (l Limits) reserve() int { return roundDown(float64(l.Slots) * l.Headroom) }

func (l Limits) catchUpSlots() int { return portion(l.Slots, catchUpFraction) }

// Quota is what a tenant may use.
type Quota struct {
	Weight     float64 // counts as 1 unless positive
	Rate       float64 // dispatches per second
	InFlight   int     // all lanes together
	StrictRate bool    // past its rate the tenant waits, even for idle slots
	Suspended  bool
}

func weightOrOne(weight float64) float64 {
	if weight > 0 {
		return weight
	}
	return 1
}

// portion is a fraction of a limit, rounded down to at least one.
func portion(limit int, fraction float64) int {
	return min(limit, max(1, roundDown(float64(limit)*fraction)))
}

func roundDown(x float64) int { return int(math.Floor(x + tolerance)) }

func total(inFlight [Lanes]int) int { return inFlight[OnTime] + inFlight[CatchUp] + inFlight[Backfill] }
