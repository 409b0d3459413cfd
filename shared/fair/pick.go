package fair

import "time"

// Pick is a slot given to the head of one of a tenant's queues.
type Pick struct {
	Tenant *Tenant
	Queue  Queue
	Tier   Tier
}

// Pick gives one slot to ready work, if any may start. It spends the tokens and
// clears that queue's head: the caller then calls SetHead with the next entry.
func (p *Pool) Pick(now time.Time) (Pick, bool) {
	p.advance(now)
	winner, tier := p.choose()
	if winner == nil {
		return Pick{}, false
	}
	return p.take(winner, tier, p.now), true
}

// NextWake returns a time before which Pick cannot succeed unless the pool is
// told something new: now if it would succeed already, otherwise when the next
// head becomes ready or token arrives. False means that time alone cannot help.
func (p *Pool) NextWake(now time.Time) (time.Time, bool) {
	p.advance(now)
	if winner, _ := p.choose(); winner != nil {
		return now, true
	}
	if len(p.alarms) == 0 || !p.open(TierOnTime, false) {
		return time.Time{}, false
	}
	return p.alarms[0].alarm, true
}

func (p *Pool) open(tier Tier, large bool) bool {
	return poolHold(p.limits, p.inFlight, tier, large) == NotHeld
}

// choose returns the ticket that the next slot goes to, or nil.
func (p *Pool) choose() (*ticket, Tier) {
	if p.order == ByArrival {
		oldest := p.tiers[TierOnTime].first()
		if oldest == nil || !p.open(TierOnTime, false) {
			return nil, 0
		}
		return oldest, oldest.queue.tier()
	}
	for tier := range Tier(Tiers) {
		if !p.open(tier, false) {
			continue
		}
		lines := make([]*line, 0, 2)
		if !p.tiers[tier].empty() {
			lines = append(lines, &p.tiers[tier])
		}
		if tier == TierOnTime && !p.large.empty() && p.open(tier, true) {
			lines = append(lines, &p.large)
		}
		if len(lines) > 0 {
			return fairest(lines, p.free(tier)), tier
		}
	}
	return nil, 0
}

// free returns how many more slots the tier may take.
func (p *Pool) free(tier Tier) int {
	free := p.limits.Ceiling(tier) - total(p.inFlight)
	if tier == TierCatchUp {
		return min(free, p.limits.catchUpSlots()-p.inFlight[CatchUp])
	}
	return free
}

// fairest picks among the tenants of one tier. No line is empty.
func fairest(lines []*line, free int) *ticket {
	slots, weight, lightest := free, 0.0, lines[0].root.lightest
	for _, l := range lines {
		slots += l.held
		weight += l.weight
		lightest = min(lightest, l.root.lightest)
	}
	perWeight := float64(slots) / weight

	var winner *ticket
	if scarce := lightest*perWeight < 1-tolerance; scarce {
		for _, l := range lines {
			winner = lessServed(winner, l.leastServedUnder(perWeight*(1-tolerance)))
		}
	}
	if winner != nil {
		return winner
	}
	for _, l := range lines {
		if first := l.first(); winner == nil || first.before(&winner.rank) {
			winner = first
		}
	}
	return winner
}

// take gives the ticket a slot for work that starts at start.
func (p *Pool) take(winner *ticket, tier Tier, start time.Time) Pick {
	t, lane := winner.tenant, winner.queue.Lane()
	p.inFlight[lane]++
	t.account.InFlight[lane]++
	p.floors[lane] = max(p.floors[lane], t.account.Service[lane])
	t.account.Service[lane] = p.floors[lane]
	if p.order == ByShare {
		t.account.spend(&t.quota, tier, 1, p.now, start)
	}
	p.SetHead(t, winner.queue, Head{})
	return Pick{Tenant: t, Queue: winner.queue, Tier: tier}
}
