package fair_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// twin is the policy at its plainest: it looks at every tenant for every
// decision, and does its own arithmetic in whole percent. Only the buckets are the
// pool's, read through Why; rate_test.go checks those.
type twin struct {
	slots, headroom int // the second in percent
	floors          fair.Floors
	tenants         []*twinTenant
}

type twinTenant struct {
	*fair.Tenant
	quota    fair.Quota
	heads    [fire.RunQueues]fair.Head
	inFlight [fire.Lanes]int
	service  [fire.Lanes]float64
}

type bid struct {
	*twinTenant
	queue fire.RunQueue
}

func sum(inFlight [fire.Lanes]int) int { return inFlight[0] + inFlight[1] + inFlight[2] }
func percent(of, percent int) int      { return max(1, of*percent/100) }

func (b bid) held() int          { return b.inFlight[b.queue.Lane()] }
func (b bid) served() float64    { return b.service[b.queue.Lane()] }
func (b bid) readyAt() time.Time { return b.heads[b.queue].ReadyAt }

func byLoad(a, b bid) int {
	return cmp.Compare(float64(a.held())*b.quota.Weight, float64(b.held())*a.quota.Weight)
}

func (w *twin) byTieBreak(a, b bid) int {
	finish := func(b bid) float64 { return max(b.served(), w.floors[b.queue.Lane()]) + 1/b.quota.Weight }
	return cmp.Or(cmp.Compare(finish(a), finish(b)), cmp.Compare(b.quota.Weight, a.quota.Weight),
		cmp.Compare(a.served(), b.served()), a.readyAt().Compare(b.readyAt()))
}

func where(bids []bid, keep func(bid) bool) []bid {
	return slices.DeleteFunc(slices.Clone(bids), func(b bid) bool { return !keep(b) })
}

// least returns the bids that are tied for the first in an order.
func least(bids []bid, order func(a, b bid) int) []bid {
	if len(bids) == 0 {
		return nil
	}
	first := slices.MinFunc(bids, order)
	return where(bids, func(b bid) bool { return order(b, first) == 0 })
}

func leastServed(bids []bid) float64 {
	served := math.Inf(1)
	for _, b := range bids {
		served = min(served, b.served())
	}
	return served
}

func (w *twin) limits() fair.Limits {
	return fair.Limits{Slots: w.slots, Headroom: float64(w.headroom) / 100}
}

func (w *twin) inFlight() (lanes [fire.Lanes]int) {
	for _, t := range w.tenants {
		for lane := range lanes {
			lanes[lane] += t.inFlight[lane]
		}
	}
	return lanes
}

func (t *twinTenant) ready(queue fire.RunQueue, now time.Time) bool {
	return !t.heads[queue].ReadyAt.IsZero() && !t.heads[queue].ReadyAt.After(now)
}

// hasTokens reports whether the tenant's buckets hold what the queue needs.
func (t *twinTenant) hasTokens(queue fire.RunQueue, now time.Time) bool {
	quota, account := t.quota, t.Account()
	quota.Suspended, account.InFlight = false, [fire.Lanes]int{}
	tier, reason := fair.Why(fair.Limits{Slots: 1}, account.InFlight, quota, account, queue, now)
	return reason == fire.Queued && tier != fire.TierOverQuota
}

// allowed reports whether the tenant's own limits let the queue start in the tier.
func (t *twinTenant) allowed(queue fire.RunQueue, tier fire.Tier, now time.Time) bool {
	if !t.ready(queue, now) || t.quota.Suspended || sum(t.inFlight) >= t.quota.InFlight {
		return false
	}
	hasTokens := t.hasTokens(queue, now)
	switch queue {
	case fire.CatchUpQueue:
		return tier == fire.TierCatchUp && hasTokens && t.inFlight[fire.CatchUpLane] < percent(t.quota.InFlight, 10)
	case fire.BackfillQueue:
		return tier == fire.TierBackfill && hasTokens && sum(t.inFlight) < percent(t.quota.InFlight, 70)
	default:
		return tier == fire.TierOnTime && hasTokens || tier == fire.TierOverQuota && !hasTokens && !t.quota.StrictRate
	}
}

// bids returns the work of a tier that its tenants' own limits allow.
func (w *twin) bids(tier fire.Tier, now time.Time) (bids []bid) {
	for _, t := range w.tenants {
		for queue := range fire.RunQueue(fire.RunQueues) {
			if t.allowed(queue, tier, now) && (queue != fire.RequestedQueue || !t.ready(fire.ScheduledQueue, now)) {
				bids = append(bids, bid{t, queue})
			}
		}
	}
	return bids
}

// rule is the part of the policy that gives a slot.
type rule int

const (
	byShare rule = iota
	byService
	fromReserve
	aboveCeiling
	byArming
	rules
)

// expectation is what to expect of a pick. The lottery chooses among several winners.
type expectation struct {
	winners []bid
	tier    fire.Tier
	floor   float64
	rule    rule
}

func (v expectation) allows(t *fair.Tenant, queue fire.RunQueue) bool {
	return slices.ContainsFunc(v.winners, func(b bid) bool { return b.Tenant == t && b.queue == queue })
}

func (w *twin) pick(now time.Time) expectation {
	for tier := range fire.Tier(fire.Tiers) {
		if bids := w.bids(tier, now); len(bids) > 0 {
			if v := w.pickIn(tier, bids, now); len(v.winners) > 0 {
				return v
			}
		}
	}
	return expectation{}
}

func (w *twin) reserve() int { return w.slots * w.headroom / 100 }

func (w *twin) pickIn(tier fire.Tier, bids []bid, now time.Time) expectation {
	inFlight, lane := w.inFlight(), bids[0].queue.Lane()
	free, room := w.slots-sum(inFlight), percent(w.slots, 100-int(tier)*w.headroom)-sum(inFlight)
	if tier == fire.TierCatchUp {
		left := percent(w.slots, 10) - inFlight[lane]
		if room = min(room, left); left <= 0 {
			return expectation{}
		}
	}
	switch {
	case tier == fire.TierOnTime && free <= w.reserve():
		admitted := where(least(bids, byLoad), func(b bid) bool { return b.held() < free })
		preferred := where(bids, func(b bid) bool { return b.held() < w.reserve() })
		return expectation{least(admitted, w.byTieBreak), tier, leastServed(preferred), fromReserve}
	case room > 0:
		return w.share(tier, bids, room)
	case lane != fire.OnTimeLane && w.slots >= 20 && free >= 2 && float64(free) > float64(w.reserve())/2 &&
		float64(inFlight[lane]) < max(1, float64(w.reserve())/4):
		preferred := where(bids, func(b bid) bool {
			return b.held() == 0 && !b.ready(fire.ScheduledQueue, now) && !b.ready(fire.RequestedQueue, now)
		})
		return expectation{least(preferred, w.byTieBreak), tier, leastServed(preferred), aboveCeiling}
	default:
		return expectation{}
	}
}

func (w *twin) share(tier fire.Tier, bids []bid, slots int) expectation {
	weight := 0.0
	for _, b := range bids {
		slots, weight = slots+b.held(), weight+b.quota.Weight
	}
	if slices.ContainsFunc(bids, func(b bid) bool { return float64(slots)*b.quota.Weight < weight }) {
		under := where(bids, func(b bid) bool { return float64(b.held())*weight < float64(slots)*b.quota.Weight })
		return expectation{least(under, w.byTieBreak), tier, leastServed(bids), byService}
	}
	winners := least(least(bids, byLoad), w.byTieBreak)
	return expectation{winners, tier, winners[0].served(), byShare}
}
