package fair

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Hold is the limit that keeps ready work from starting.
type Hold uint8

// The limits that can hold work.
const (
	NotHeld         Hold = iota // waiting its turn, or about to start
	PoolSuspended               // an operator stopped the pool
	TenantSuspended             // an operator stopped the tenant
	PoolFull                    // every slot is taken
	Headroom                    // the free slots are kept for tenants that hold few
	TierCeiling                 // the free slots are kept for higher tiers
	TenantCap                   // the tenant is at its in-flight cap
	RateLimit                   // the tenant's bucket has no token for this work
	CatchUpCap                  // catch-up has its 10% of the pool, of the cap or of the rate
	BackfillCap                 // the tenant is at 70% of its in-flight cap
)

func (h Hold) String() string {
	return [...]string{
		"not-held", "pool-suspended", "tenant-suspended", "pool-full", "headroom",
		"tier-ceiling", "tenant-cap", "rate-limit", "catch-up-cap", "backfill-cap",
	}[h]
}

var holdReasons = map[Hold]fire.Reason{
	NotHeld:         fire.Queued,
	PoolSuspended:   fire.PoolSuspended,
	TenantSuspended: fire.TenantSuspended,
	PoolFull:        fire.PoolFull,
	Headroom:        fire.Headroom,
	TierCeiling:     fire.TierCeiling,
	TenantCap:       fire.TenantCap,
	RateLimit:       fire.RateLimit,
	CatchUpCap:      fire.CatchUpCap,
	BackfillCap:     fire.BackfillCap,
}

// Reason is the name that users know the limit by.
func (h Hold) Reason() fire.Reason { return holdReasons[h] }

// Why returns the tier in which the ready head of a queue competes and the
// limit that holds it, from stored counters alone. A tenant's own limit is
// named before a crowded pool, since a free slot would not lift it.
//
// It describes work that Pick has left waiting. Whether a tenant that holds a
// slot gets another from the reserve, or gets one above a ceiling, depends on
// other queues too: if it still waits, then that limit has refused it.
func Why(l Limits, poolInFlight [fire.Lanes]int, q Quota, a Account, queue fire.RunQueue, now time.Time) (fire.Tier, Hold) {
	tier, hold := tenantHold(&q, &a, queue, now)
	if hold == NotHeld || l.Suspended {
		hold = poolHold(l, poolInFlight, tier)
	}
	if hold == NotHeld && tier == fire.TierOnTime && a.InFlight[fire.OnTimeLane] > 0 && l.inReserve(poolInFlight) {
		hold = Headroom
	}
	return tier, hold
}

// tenantHold applies the limits that depend on the tenant alone.
func tenantHold(q *Quota, a *Account, queue fire.RunQueue, now time.Time) (fire.Tier, Hold) {
	tier, paid := queue.Tier(), !now.Before(a.tokensAt(q, queue))
	if !paid && tier == fire.TierOnTime && !q.StrictRate {
		tier = fire.TierOverQuota
	}
	if hold := capHold(q, a); hold != NotHeld {
		return tier, hold
	}
	switch {
	case tier == fire.TierCatchUp && a.InFlight[fire.CatchUpLane] >= q.In(fire.CatchUpLane).InFlight:
		return tier, CatchUpCap
	case tier == fire.TierBackfill && total(a.InFlight) >= q.In(fire.BackfillLane).InFlight:
		return tier, BackfillCap
	case paid || tier == fire.TierOverQuota:
		return tier, NotHeld
	case q.drawsOnRate(tier) && now.Before(a.tokenAt(q, queue)):
		return tier, RateLimit
	default:
		return tier, CatchUpCap
	}
}

// capHold applies the limits that stop all of a tenant's work in either Order.
func capHold(q *Quota, a *Account) Hold {
	switch {
	case q.Suspended:
		return TenantSuspended
	case total(a.InFlight) >= q.InFlight:
		return TenantCap
	default:
		return NotHeld
	}
}

// poolHold applies the limits that are the same for a whole tier.
func poolHold(l Limits, inFlight [fire.Lanes]int, tier fire.Tier) Hold {
	used := total(inFlight)
	switch {
	case l.Suspended:
		return PoolSuspended
	case used >= l.Slots:
		return PoolFull
	case used >= l.Ceiling(tier):
		return TierCeiling
	case tier == fire.TierCatchUp && inFlight[fire.CatchUpLane] >= l.catchUpSlots():
		return CatchUpCap
	default:
		return NotHeld
	}
}
