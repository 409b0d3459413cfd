package fair

import (
	"math"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// bid is a tenant's request for a slot, for the head of one queue. The lowest
// rank wins, and the tieBreak decides among equal ranks.
type bid struct {
	tree *bidTree // where the bid belongs; nil when the tenant makes no bid
	rank
	tieBreak
	queue fire.RunQueue
}

// rank is compared field by field, lowest first.
type rank struct {
	due  int64   // microseconds; set only for arming and ByArrival, which go by time
	load float64 // work in flight per unit of weight
	held int     // work in flight; only lets a search leave out tenants that hold too many
}

func (r rank) before(other rank) bool {
	switch {
	case r.due != other.due:
		return r.due < other.due
	case r.load != other.load:
		return r.load < other.load
	default:
		return r.held < other.held
	}
}

// tieBreak is compared field by field, lowest first except for the weight.
type tieBreak struct {
	// finish is the service that the tenant would have after one more second in a
	// slot. For a tenant at or under the floor, the floor has yet to be added.
	finish  float64
	weight  float64
	service float64
	readyAt int64  // microseconds
	lottery uint64 // see Tenant.lottery
	id      uint64 // keeps the order total when two tenants draw the same number
}

func (t *tieBreak) before(other *tieBreak) bool {
	switch {
	case t.finish != other.finish:
		return t.finish < other.finish
	case t.weight != other.weight:
		return t.weight > other.weight
	case t.service != other.service:
		return t.service < other.service
	case t.readyAt != other.readyAt:
		return t.readyAt < other.readyAt
	case t.lottery != other.lottery:
		return t.lottery < other.lottery
	default:
		return t.id < other.id
	}
}

// tierBids holds the bids of one tier. The preferred ones may still get a slot when
// the others may not: from the reserve, or in a lower lane above its ceiling.
type tierBids struct{ preferred, others bidGroup }

func (t *tierBids) empty() bool { return t.preferred.empty() && t.others.empty() }

// bidGroup keeps the bids of tenants whose service is at or under the lane's floor
// apart from the rest, so that neither tree changes its order when the floor rises.
type bidGroup struct{ atFloor, aboveFloor bidTree }

func (g *bidGroup) empty() bool { return g.atFloor.root == nil && g.aboveFloor.root == nil }

// bidGroups are searched together for the winner of a slot.
type bidGroups []*bidGroup

// trees yields the trees that are not empty.
func (groups bidGroups) trees(yield func(*bidTree) bool) {
	for _, g := range groups {
		if g.atFloor.root != nil && !yield(&g.atFloor) || g.aboveFloor.root != nil && !yield(&g.aboveFloor) {
			return
		}
	}
}

// afterLowest returns a bound that only the bids tied for the lowest due time and load are before.
func (groups bidGroups) afterLowest() rank {
	bound := rank{due: math.MaxInt64}
	for tree := range groups.trees {
		if lowest := tree.lowest().rank; lowest.before(bound) {
			bound = lowest
		}
	}
	bound.held = math.MaxInt
	return bound
}

// bestBefore returns the bid that wins the tie-break among those ranked before bound, or nil.
func (groups bidGroups) bestBefore(bound rank, floor float64) *bidNode {
	var winner *bidNode
	var best tieBreak
	consider := func(n *bidNode, addToFinish float64) {
		if n == nil {
			return
		}
		candidate := n.tieBreak
		candidate.finish += addToFinish
		if winner == nil || candidate.before(&best) {
			winner, best = n, candidate
		}
	}
	for _, g := range groups {
		consider(g.atFloor.bestBefore(bound), floor)
		consider(g.aboveFloor.bestBefore(bound), 0)
	}
	return winner
}

// best returns the bid that wins by rank and then by tie-break, or nil.
func (groups bidGroups) best(floor float64) *bidNode {
	return groups.bestBefore(groups.afterLowest(), floor)
}

func (groups bidGroups) leastService() float64 {
	least := math.Inf(1)
	for tree := range groups.trees {
		least = min(least, tree.root.leastService)
	}
	return least
}
