package fair

import (
	"math"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// place is what is compared before service: each field in turn, lowest first.
type place struct {
	due  int64   // microseconds; set only in lines that go by time
	load float64 // work in flight per unit of weight
	held int     // work in flight; it bounds a search, and decides nothing
}

func (p place) before(other place) bool {
	switch {
	case p.due != other.due:
		return p.due < other.due
	case p.load != other.load:
		return p.load < other.load
	default:
		return p.held < other.held
	}
}

// turn decides among tenants that their places leave tied.
type turn struct {
	// finish is the service that the tenant would have after one more second in a
	// slot. For a tenant at or under the floor, it is counted from the floor.
	finish  float64
	weight  float64
	service float64
	readyAt int64  // microseconds
	lot     uint64 // drawn from the tenant's name and readyAt
	id      uint64 // keeps the order total when two lots are equal
}

func (t *turn) before(other *turn) bool {
	switch {
	case t.finish != other.finish:
		return t.finish < other.finish
	case t.weight != other.weight:
		return t.weight > other.weight
	case t.service != other.service:
		return t.service < other.service
	case t.readyAt != other.readyAt:
		return t.readyAt < other.readyAt
	case t.lot != other.lot:
		return t.lot < other.lot
	default:
		return t.id < other.id
	}
}

// claim is a tenant's bid for a slot, for the head of one queue.
type claim struct {
	tree *tree // nil when the tenant makes no bid
	place
	turn
	queue fire.RunQueue
}

// line holds the claims of like tenants. Those at or under the lane's floor are
// kept apart, so that neither tree changes its order when the floor rises.
type line struct{ atFloor, aboveFloor tree }

func (l *line) empty() bool { return l.atFloor.root == nil && l.aboveFloor.root == nil }

// rivals are the lines that compete for a slot.
type rivals []*line

// trees yields the trees that are not empty.
func (r rivals) trees(yield func(*tree) bool) {
	for _, l := range r {
		if l.atFloor.root != nil && !yield(&l.atFloor) || l.aboveFloor.root != nil && !yield(&l.aboveFloor) {
			return
		}
	}
}

// front returns the place just after the tickets that are tied for the first.
func (r rivals) front() place {
	front := place{due: math.MaxInt64}
	for tr := range r.trees {
		if first := tr.first().place; first.before(front) {
			front = first
		}
	}
	front.held = math.MaxInt
	return front
}

// nextBefore returns whose turn it is among the tickets before the place, or nil.
func (r rivals) nextBefore(bound place, floor float64) *ticket {
	var (
		next *ticket
		best turn
	)
	consider := func(t *ticket, from float64) {
		if t == nil {
			return
		}
		turn := t.turn
		turn.finish += from
		if next == nil || turn.before(&best) {
			next, best = t, turn
		}
	}
	for _, l := range r {
		consider(l.atFloor.nextBefore(bound), floor)
		consider(l.aboveFloor.nextBefore(bound), 0)
	}
	return next
}

// next returns the ticket that is first by place and then by turn, or nil.
func (r rivals) next(floor float64) *ticket { return r.nextBefore(r.front(), floor) }

func (r rivals) leastService() float64 {
	least := math.Inf(1)
	for tr := range r.trees {
		least = min(least, tr.root.leastService)
	}
	return least
}

// tierLines holds the tenants with ready work in a tier that their own limits allow.
type tierLines struct {
	// few are those that may still get a slot when the tier's common room is used
	// up: on-time from the reserve, and in a lower lane above its ceiling.
	few, others line
}

func (l *tierLines) empty() bool { return l.few.empty() && l.others.empty() }
