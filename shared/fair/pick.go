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
	c := p.choose()
	if c.winner == nil {
		return Pick{}, false
	}
	return p.take(c, p.now), true
}

// NextWake returns a time before which Pick cannot succeed unless the pool is
// told something new: now if it would succeed already, otherwise when the next
// head becomes ready or token arrives. False means that time alone cannot help.
func (p *Pool) NextWake(now time.Time) (time.Time, bool) {
	p.advance(now)
	if p.choose().winner != nil {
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

// choice is where the next slot goes.
type choice struct {
	winner *ticket // nil if nothing may start
	tier   Tier
	floor  float64 // what the lane's floor rises to
}

func (p *Pool) choose() choice {
	if p.order == ByArrival {
		oldest := p.tiers[TierOnTime].first()
		if oldest == nil || !p.open(TierOnTime, false) {
			return choice{}
		}
		return choice{winner: oldest, tier: oldest.queue.tier()}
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
			return fairest(tier, lines, p.free(tier))
		}
	}
	return choice{}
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
func fairest(tier Tier, lines []*line, free int) choice {
	slots, weight, lightest := free, 0.0, lines[0].root.lightest
	for _, l := range lines {
		slots += l.held
		weight += l.weight
		lightest = min(lightest, l.root.lightest)
	}
	perWeight := float64(slots) / weight

	var winner, leastServed *ticket
	if scarce := lightest*perWeight < 1-tolerance; scarce {
		for _, l := range lines {
			winner = lessServed(winner, l.leastServedUnder(perWeight*(1-tolerance)))
			leastServed = lessServed(leastServed, l.root.leastServed)
		}
	}
	if winner != nil {
		// A rival passed over for holding its share just now keeps what it is owed.
		return choice{winner: winner, tier: tier, floor: leastServed.service}
	}
	for _, l := range lines {
		if first := l.first(); winner == nil || first.before(&winner.rank) {
			winner = first
		}
	}
	return choice{winner: winner, tier: tier, floor: winner.service}
}

// take gives the winner a slot for work that starts at start.
func (p *Pool) take(c choice, start time.Time) Pick {
	t, queue := c.winner.tenant, c.winner.queue
	lane := queue.Lane()
	p.inFlight[lane]++
	t.account.InFlight[lane]++
	p.floors[lane] = max(p.floors[lane], c.floor)
	t.account.Service[lane] = max(t.account.Service[lane], p.floors[lane])
	if p.order == ByShare {
		t.account.spend(&t.quota, c.tier, 1, p.now, start)
	}
	p.SetHead(t, queue, Head{})
	return Pick{Tenant: t, Queue: queue, Tier: c.tier}
}
