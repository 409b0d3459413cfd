package fair

import "time"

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
}

// file puts the tenant in the lines where it can be served. A tenant that its
// own limits hold is in none, and costs nothing until an alarm or a release.
func (p *Pool) file(t *Tenant) {
	var (
		due   [Lanes]claim
		early claim
		alarm time.Time
	)
	if !t.removed && capHold(&t.quota, &t.account) == NotHeld {
		if p.order == ByArrival {
			due[OnTime] = p.oldestClaim(t)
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
func (p *Pool) shareClaims(t *Tenant) [Lanes]claim {
	var claims [Lanes]claim
	for queue := range Queue(Queues) {
		if !p.ready(t, queue) || queue == Requested && p.ready(t, Scheduled) {
			continue
		}
		tier, hold := tenantHold(&t.quota, &t.account, queue, p.now)
		if hold != NotHeld {
			continue
		}
		line := &p.tiers[tier]
		if tier == TierOnTime && p.limits.isLarge(&t.account) {
			line = &p.large
		}
		claims[queue.Lane()] = t.claim(line, queue)
	}
	return claims
}

// oldestClaim is the tenant's one bid under ByArrival, which uses a single line.
func (p *Pool) oldestClaim(t *Tenant) claim {
	var oldest claim
	for queue := range Queue(Queues) {
		due := t.heads[queue].ReadyAt.UnixMicro()
		if p.ready(t, queue) && (oldest.line == nil || due < oldest.due) {
			oldest = claim{line: &p.tiers[TierOnTime], rank: rank{due: due, id: t.id}, queue: queue}
		}
	}
	return oldest
}

func (t *Tenant) claim(line *line, queue Queue) claim {
	held, weight := t.account.InFlight[queue.Lane()], weightOrOne(t.quota.Weight)
	return claim{
		line: line, queue: queue, weight: weight, held: held,
		rank: rank{
			load:    float64(held) / weight,
			service: t.account.Service[queue.Lane()],
			readyAt: t.heads[queue].ReadyAt.UnixMicro(),
			id:      t.id,
		},
	}
}

func (p *Pool) ready(t *Tenant, queue Queue) bool {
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
	for queue := range Queue(Queues) {
		if !p.ready(t, queue) {
			consider(t.heads[queue].ReadyAt)
			continue
		}
		consider(t.account.tokensAt(&t.quota, queue))
		if queue == CatchUpQueue && t.quota.StrictRate {
			consider(t.account.tokenAt(&t.quota, queue)) // the tenant may arm again from then
		}
	}
	return next
}
