package fair

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Plan decides about slots that are still in use: which should go to other work when their calls
// end, and which fires may follow in the rest. It does so by picking as if those calls had ended.
// Between NewPlan and End, the pool may only be given heads.
type Plan struct {
	pool  *Pool
	ready func(*Tenant, fire.RunQueue) int
	// moved is how many slots each queue has gained or lost.
	moved map[tenantQueue]int
	// hidden holds the heads of queues that have gained a slot for all of their ready work.
	hidden map[tenantQueue]Head
}

type tenantQueue struct {
	tenant *Tenant
	queue  fire.RunQueue
}

// NewPlan starts a plan. ready says how many more slots a queue could use now.
func (p *Pool) NewPlan(now time.Time, ready func(*Tenant, fire.RunQueue) int) *Plan {
	p.advance(now)
	return &Plan{pool: p, ready: ready, moved: map[tenantQueue]int{}, hidden: map[tenantQueue]Head{}}
}

// Yield takes slots from a queue, up to held of them, for as long as Pick would not give the slot back
// to it. If paid is set, the fires that would follow in them have taken their tokens already.
func (p *Plan) Yield(t *Tenant, queue fire.RunQueue, held int, paid bool) {
	own := tenantQueue{t, queue}
	if _, gained := p.hidden[own]; gained {
		return
	}
	if refilledAt := t.account.RefilledAt; paid {
		t.account.RefilledAt = time.Time{} // full buckets
		defer func() { t.account.RefilledAt = refilledAt; p.pool.markChanged(t) }()
	}
	for p.moved[own] > -held {
		c, wins := p.free(own)
		if wins {
			p.move(own, 1)
			return
		}
		if c.winner == nil {
			continue // a cap or a ceiling leaves the slot unused
		}
		other := tenantQueue{c.winner.tenant, c.winner.queue}
		if p.move(other, 1); p.moved[other] >= p.ready(other.tenant, other.queue) {
			p.hidden[other] = other.tenant.heads[other.queue]
			p.pool.SetHead(other.tenant, other.queue, Head{})
		}
	}
}

// Owed is how many of its slots the queue should give up.
func (p *Plan) Owed(t *Tenant, queue fire.RunQueue) int {
	return max(-p.moved[tenantQueue{t, queue}], 0)
}

// Follow picks the head of a queue for a slot that the queue keeps, if that is the pick which the end
// of a call would bring. Like Pick, it takes the tokens and clears the head.
func (p *Plan) Follow(t *Tenant, queue fire.RunQueue) (Pick, bool) {
	own := tenantQueue{t, queue}
	c, wins := p.free(own)
	if !wins {
		p.move(own, 1)
		return Pick{}, false
	}
	p.moved[own]++
	return p.pool.grant(c, p.pool.now), true
}

// End puts every slot back where it really is.
func (p *Plan) End() {
	for q, n := range p.moved {
		p.move(q, -n)
	}
	for q, head := range p.hidden {
		p.pool.SetHead(q.tenant, q.queue, head)
	}
}

// free takes one slot from a queue, and reports where Pick would put it.
func (p *Plan) free(own tenantQueue) (c choice, wins bool) {
	p.move(own, -1)
	p.pool.advance(p.pool.now)
	c = p.pool.choose()
	return c, c.winner != nil && c.winner.tenant == own.tenant && c.winner.queue == own.queue
}

func (p *Plan) move(q tenantQueue, slots int) {
	p.moved[q] += slots
	p.pool.addInFlight(q.tenant, q.queue.Lane(), slots)
}
