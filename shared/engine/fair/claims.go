package fair

import (
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// advance moves the pool to now and files the claims of the tenants that have changed.
func (p *Pool) advance(now time.Time) {
	p.now = p.clamp(now)
	for _, t := range p.stale {
		t.stale = false
		p.file(t)
	}
	clear(p.stale)
	p.stale = p.stale[:0]
	for len(p.alarms) > 0 && !p.alarms[0].alarm.After(p.now) {
		p.file(p.alarms[0])
	}
	if p.floors != p.filedFloors {
		p.filedFloors = p.floors
		for tier := range fire.Tier(fire.Tiers) {
			p.followFloor(&p.tiers[tier].few, tier.Lane())
			p.followFloor(&p.tiers[tier].others, tier.Lane())
		}
		p.followFloor(&p.early, fire.OnTimeLane)
	}
}

// followFloor files again the tenants of a line that the floor has reached.
func (p *Pool) followFloor(l *line, lane fire.Lane) {
	for t := l.aboveFloor.servedAtMost(p.floors[lane]); t != nil; t = l.aboveFloor.servedAtMost(p.floors[lane]) {
		p.file(t.tenant)
	}
}

// file puts the tenant in the lines where it can be served. A tenant that its
// own limits hold is in none, and costs nothing until an alarm or a release.
func (p *Pool) file(t *Tenant) {
	var (
		due   [fire.Lanes]claim
		early claim
		alarm time.Time
	)
	if !t.removed && capHold(&t.quota, &t.account) == NotHeld {
		if p.order == ByArrival {
			due[fire.OnTimeLane] = p.oldestClaim(t)
		} else {
			due = p.shareClaims(t)
		}
		early = p.earlyClaim(t)
		alarm = p.nextChange(t)
	}
	for lane := range due {
		t.due[lane].file(due[lane])
	}
	t.early.file(early)
	p.alarms.set(t, alarm)
}

// shareClaims returns the tenant's bid in each lane.
func (p *Pool) shareClaims(t *Tenant) [fire.Lanes]claim {
	var claims [fire.Lanes]claim
	for queue := range fire.RunQueue(fire.RunQueues) {
		if !p.ready(t, queue) || queue == fire.RequestedQueue && p.ready(t, fire.ScheduledQueue) {
			continue
		}
		tier, hold := tenantHold(&t.quota, &t.account, queue, p.now)
		if hold != NotHeld {
			continue
		}
		line := &p.tiers[tier].others
		if p.holdsFew(t, tier) {
			line = &p.tiers[tier].few
		}
		claims[queue.Lane()] = p.claim(t, line, queue)
	}
	return claims
}

// holdsFew reports whether the tenant belongs among the tier's few.
func (p *Pool) holdsFew(t *Tenant, tier fire.Tier) bool {
	held := t.account.InFlight[tier.Lane()]
	if tier == fire.TierOnTime {
		return held < p.limits.reserve()
	}
	return held == 0 && !p.ready(t, fire.ScheduledQueue) && !p.ready(t, fire.RequestedQueue)
}

// oldestClaim is the tenant's one bid under ByArrival, which uses a single tree.
func (p *Pool) oldestClaim(t *Tenant) claim {
	var oldest claim
	for queue := range fire.RunQueue(fire.RunQueues) {
		due := t.heads[queue].ReadyAt.UnixMicro()
		if p.ready(t, queue) && (oldest.tree == nil || due < oldest.due) {
			oldest = claim{
				tree: &p.tiers[fire.TierOnTime].others.atFloor, queue: queue,
				place: place{due: due}, turn: turn{lot: t.lot(due), id: t.id},
			}
		}
	}
	return oldest
}

func (p *Pool) claim(t *Tenant, l *line, queue fire.RunQueue) claim {
	lane, weight, readyAt := queue.Lane(), weightOrOne(t.quota.Weight), t.heads[queue].ReadyAt.UnixMicro()
	held, service := t.account.InFlight[lane], t.account.Service[lane]
	c := claim{
		tree: &l.atFloor, queue: queue,
		place: place{load: float64(held) / weight, held: held},
		turn:  turn{finish: 1 / weight, weight: weight, service: service, readyAt: readyAt, lot: t.lot(readyAt), id: t.id},
	}
	if service > p.floors[lane] {
		c.tree, c.finish = &l.aboveFloor, service+c.finish
	}
	return c
}

// lot settles a tie between tenants that are alike in every way. It is the same
// in every process, and differs from one rush to the next, so no name is always last.
func (t *Tenant) lot(readyAt int64) uint64 {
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
		consider(t.account.tokensAt(&t.quota, queue))
		if queue == fire.CatchUpQueue && t.quota.StrictRate {
			consider(t.account.tokenAt(&t.quota, queue)) // the tenant may arm again from then
		}
	}
	return next
}
