package fair

import (
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// advance moves the pool's clock to now and brings every bid up to date.
func (p *Pool) advance(now time.Time) {
	p.now = p.clamp(now)
	for _, t := range p.changed {
		t.changed = false
		p.updateBids(t)
	}
	clear(p.changed)
	p.changed = p.changed[:0]
	for p.timers.AnyBy(p.now) {
		p.updateBids(p.timers[0].Value)
	}
	if p.floors != p.floorsOfBids {
		p.floorsOfBids = p.floors
		for tier := range fire.Tier(fire.Tiers) {
			p.moveBidsToFloor(&p.tiers[tier].preferred, tier.Lane())
			p.moveBidsToFloor(&p.tiers[tier].others, tier.Lane())
		}
		p.moveBidsToFloor(&p.armBids, fire.OnTimeLane)
	}
}

// moveBidsToFloor moves the bids whose service the floor has reached to the group's other tree.
func (p *Pool) moveBidsToFloor(g *bidGroup, lane fire.Lane) {
	for n := g.aboveFloor.servedAtMost(p.floors[lane]); n != nil; n = g.aboveFloor.servedAtMost(p.floors[lane]) {
		p.updateBids(n.tenant)
	}
}

// updateBids works out the tenant's bids and timer afresh. A tenant that is
// suspended or at its in-flight quota has neither, since time alone cannot help it.
func (p *Pool) updateBids(t *Tenant) {
	var (
		bids   [fire.Lanes]bid
		armBid bid
		timer  time.Time
	)
	if !t.removed && wholeTenantLimit(&t.quota, &t.account) == noLimit {
		if p.order == ByArrival {
			bids[fire.OnTimeLane] = p.bidByArrival(t)
		} else {
			bids = p.bidsByShare(t)
		}
		armBid = p.bidToArm(t)
		timer = p.nextChange(t)
	}
	for lane := range bids {
		t.bids[lane].set(bids[lane])
	}
	t.armBid.set(armBid)
	if timer.IsZero() {
		p.timers.Remove(&t.timer)
	} else {
		p.timers.Set(&t.timer, timer)
	}
}

// bidsByShare returns the tenant's bid in each lane. Scheduled fires go before requested work.
func (p *Pool) bidsByShare(t *Tenant) [fire.Lanes]bid {
	var bids [fire.Lanes]bid
	for queue := range fire.RunQueue(fire.RunQueues) {
		if !p.ready(t, queue) || queue == fire.RequestedQueue && p.ready(t, fire.ScheduledQueue) {
			continue
		}
		tier, limit := tenantLimit(&t.quota, &t.account, queue, p.now)
		if limit != noLimit {
			continue
		}
		group := &p.tiers[tier].others
		if p.isPreferred(t, tier) {
			group = &p.tiers[tier].preferred
		}
		bids[queue.Lane()] = p.newBid(t, group, queue)
	}
	return bids
}

// isPreferred reports whether the tenant's bid belongs in tierBids.preferred.
func (p *Pool) isPreferred(t *Tenant, tier fire.Tier) bool {
	held := t.account.InFlight[tier.Lane()]
	if tier == fire.TierOnTime {
		return held < p.limits.reserve()
	}
	return held == 0 && !p.ready(t, fire.ScheduledQueue) && !p.ready(t, fire.RequestedQueue)
}

// bidByArrival bids for the tenant's oldest ready head. All such bids share one tree.
func (p *Pool) bidByArrival(t *Tenant) bid {
	var oldest bid
	for queue := range fire.RunQueue(fire.RunQueues) {
		due := t.heads[queue].ReadyAt.UnixMicro()
		if p.ready(t, queue) && (oldest.tree == nil || due < oldest.due) {
			oldest = bid{
				tree: &p.tiers[fire.TierOnTime].others.atFloor, queue: queue,
				rank: rank{due: due}, tieBreak: tieBreak{lottery: t.lottery(due), id: t.id},
			}
		}
	}
	return oldest
}

func (p *Pool) newBid(t *Tenant, g *bidGroup, queue fire.RunQueue) bid {
	lane, weight, readyAt := queue.Lane(), weightOrOne(t.quota.Weight), t.heads[queue].ReadyAt.UnixMicro()
	held, service := t.account.InFlight[lane], t.account.Service[lane]
	b := bid{
		tree: &g.atFloor, queue: queue,
		rank:     rank{load: float64(held) / weight, held: held},
		tieBreak: tieBreak{finish: 1 / weight, weight: weight, service: service, readyAt: readyAt, lottery: t.lottery(readyAt), id: t.id},
	}
	if service > p.floors[lane] {
		b.tree, b.finish = &g.aboveFloor, service+b.finish
	}
	return b
}

// lottery draws the number that orders tenants which are alike in every way. It is
// the same in every process, but differs for each due time, so no name is always last.
func (t *Tenant) lottery(readyAt int64) uint64 {
	return rand.NewPCG(t.nameHash, uint64(readyAt)).Uint64() //nolint:gosec // any bits will do
}

func (p *Pool) ready(t *Tenant, queue fire.RunQueue) bool {
	at := t.heads[queue].ReadyAt
	return !at.IsZero() && !at.After(p.now)
}

// nextChange returns when a head next becomes ready or a ready head gets its token, or zero.
func (p *Pool) nextChange(t *Tenant) time.Time {
	var next time.Time
	consider := func(at time.Time) {
		if at.After(p.now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	for queue := range fire.RunQueue(fire.RunQueues) {
		if !p.ready(t, queue) {
			consider(t.heads[queue].ReadyAt)
			continue
		}
		consider(t.account.allTokensAt(&t.quota, queue))
		if queue == fire.CatchUpQueue && t.quota.StrictRate {
			consider(t.account.mainTokenAt(&t.quota, queue)) // the tenant may arm again from then
		}
	}
	return next
}
