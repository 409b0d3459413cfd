package fair

import (
	"math"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Pick is a slot given to the head of one of a tenant's queues.
type Pick struct {
	Tenant *Tenant
	Queue  fire.RunQueue
	Tier   fire.Tier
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
	if len(p.alarms) == 0 || !p.open(fire.TierOnTime) {
		return time.Time{}, false
	}
	return p.alarms[0].alarm, true
}

func (p *Pool) open(tier fire.Tier) bool { return poolHold(p.limits, p.inFlight, tier) == NotHeld }

// choice is where the next slot goes.
type choice struct {
	winner *ticket // nil if nothing may start
	tier   fire.Tier
	floor  float64 // what the lane's floor rises to
}

func (p *Pool) choose() choice {
	if !p.open(fire.TierOnTime) {
		return choice{}
	}
	if p.order == ByArrival {
		oldest := rivals{&p.tiers[fire.TierOnTime].others}.next(0)
		if oldest == nil {
			return choice{}
		}
		return choice{winner: oldest, tier: oldest.queue.Tier()}
	}
	for tier := range fire.Tier(fire.Tiers) {
		if p.tiers[tier].empty() {
			continue
		}
		if winner, floor := p.chooseIn(tier); winner != nil {
			return choice{winner: winner, tier: tier, floor: floor}
		}
	}
	return choice{}
}

// chooseIn returns the tier's winner, if it has one, and what the floor rises to.
func (p *Pool) chooseIn(tier fire.Tier) (*ticket, float64) {
	lines, floor := &p.tiers[tier], p.floors[tier.Lane()]
	all, few := rivals{&lines.few, &lines.others}, rivals{&lines.few}
	switch {
	case tier == fire.TierOnTime && p.limits.inReserve(p.inFlight):
		leastLoaded := all.front()
		leastLoaded.held = p.free(tier)
		return few.nextBefore(leastLoaded, floor), few.leastService()
	case p.open(tier):
		return fairest(all, p.free(tier), floor)
	case p.limits.allowsProgress(p.inFlight, tier.Lane()):
		return few.next(floor), few.leastService()
	default:
		return nil, 0
	}
}

// free returns how many more slots the tier may take.
func (p *Pool) free(tier fire.Tier) int {
	free := p.limits.Ceiling(tier) - total(p.inFlight)
	if tier == fire.TierCatchUp {
		return min(free, p.limits.catchUpSlots()-p.inFlight[fire.CatchUpLane])
	}
	return free
}

// fairest is chooseIn for a tier that is open to all of its tenants.
func fairest(all rivals, free int, floor float64) (*ticket, float64) {
	slots, weight, lightest := free, 0.0, math.Inf(1)
	for tr := range all.trees {
		slots += tr.held
		weight += tr.weight
		lightest = min(lightest, tr.root.lightest)
	}
	perWeight := float64(slots) / weight

	if scarce := lightest*perWeight < 1-tolerance; scarce {
		if winner := all.nextBefore(place{load: perWeight * (1 - tolerance)}, floor); winner != nil {
			// A rival passed over for holding its share just now keeps what it is owed.
			return winner, all.leastService()
		}
	}
	winner := all.next(floor)
	return winner, winner.service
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
