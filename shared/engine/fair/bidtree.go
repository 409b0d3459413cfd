package fair

import "cmp"

// bidTree is a treap: a search tree by rank, kept balanced by being a heap of
// random priorities too. Each node sums up its subtree, so one descent finds the
// winner of the tie-break among all bids that are ranked before some bound.
type bidTree struct {
	root   *bidNode
	weight float64 // the sum over all bids
	held   int     // likewise
}

// bidNode is part of its Tenant and is used for bid after bid, so bidding allocates nothing.
type bidNode struct {
	left, right, parent *bidNode
	priority            uint64
	summary
	bid
	tenant *Tenant
}

// summary describes a node and all below it.
type summary struct {
	best                      *bidNode // by tieBreak alone
	leastService, leastWeight float64
}

// lowest returns a bid of the lowest rank. The tree must not be empty.
func (tree *bidTree) lowest() *bidNode {
	n := tree.root
	for n.left != nil {
		n = n.left
	}
	return n
}

// bestBefore returns the bid that wins the tie-break among those ranked before bound, or nil.
func (tree *bidTree) bestBefore(bound rank) *bidNode {
	var best *bidNode
	for n := tree.root; n != nil; {
		if !n.rank.before(bound) {
			n = n.left
			continue
		}
		if best == nil || n.tieBreak.before(&best.tieBreak) {
			best = n
		}
		if n.left != nil && n.left.best.tieBreak.before(&best.tieBreak) {
			best = n.left.best
		}
		n = n.right
	}
	return best
}

// servedAtMost returns a bid with no more than that service, or nil.
func (tree *bidTree) servedAtMost(service float64) *bidNode {
	for n := tree.root; n != nil && n.leastService <= service; {
		switch {
		case n.service <= service:
			return n
		case n.left != nil && n.left.leastService <= service:
			n = n.left
		default:
			n = n.right
		}
	}
	return nil
}

// set replaces the node's bid, and moves the node to where the new one belongs.
func (n *bidNode) set(b bid) {
	if n.bid == b {
		return
	}
	if n.tree != nil {
		n.tree.remove(n)
	}
	n.bid = b
	if n.tree != nil {
		n.tree.insert(n)
	}
}

func (tree *bidTree) insert(n *bidNode) {
	tree.weight += n.weight
	tree.held += n.held
	n.left, n.right, n.parent = nil, nil, nil
	link := &tree.root
	for *link != nil {
		n.parent = *link
		if n.rank.before(n.parent.rank) {
			link = &n.parent.left
		} else {
			link = &n.parent.right
		}
	}
	*link = n
	for n.parent != nil && n.priority > n.parent.priority {
		tree.rotateUp(n).summarize()
	}
	n.summarize()
	for above := n.parent; above != nil && above.mergeSummary(n); {
		above = above.parent
	}
}

func (tree *bidTree) remove(n *bidNode) {
	oldParent := n.parent
	for n.left != nil && n.right != nil {
		if n.left.priority > n.right.priority {
			tree.rotateUp(n.left)
		} else {
			tree.rotateUp(n.right)
		}
	}
	tree.replace(n, cmp.Or(n.left, n.right))

	// The nodes that were rotated up have new subtrees. Above them, only summaries that n was part of change.
	above := n.parent
	for ; above != oldParent; above = above.parent {
		above.summarize()
	}
	for above != nil && above.summarize() {
		above = above.parent
	}

	tree.weight -= n.weight
	tree.held -= n.held
	if tree.root == nil {
		tree.weight = 0 // drops accumulated rounding
	}
}

// rotateUp moves n above its parent, and returns that former parent.
func (tree *bidTree) rotateUp(n *bidNode) *bidNode {
	parent := n.parent
	tree.replace(parent, n)
	var moved *bidNode
	if parent.left == n {
		moved = n.right
		parent.left, n.right = moved, parent
	} else {
		moved = n.left
		parent.right, n.left = moved, parent
	}
	parent.parent = n
	if moved != nil {
		moved.parent = parent
	}
	return parent
}

// replace links successor, which may be nil, to old's parent in old's place.
func (tree *bidTree) replace(old, successor *bidNode) {
	switch {
	case old.parent == nil:
		tree.root = successor
	case old.parent.left == old:
		old.parent.left = successor
	default:
		old.parent.right = successor
	}
	if successor != nil {
		successor.parent = old.parent
	}
}

// summarize rebuilds n's summary from its children and reports whether it changed.
func (n *bidNode) summarize() bool {
	old := n.summary
	n.summary = summary{best: n, leastService: n.service, leastWeight: n.weight}
	if n.left != nil {
		n.mergeSummary(n.left)
	}
	if n.right != nil {
		n.mergeSummary(n.right)
	}
	return n.summary != old
}

// mergeSummary adds a descendant's summary to n's and reports whether that changed it.
func (n *bidNode) mergeSummary(below *bidNode) bool {
	changed := false
	if below.best.tieBreak.before(&n.best.tieBreak) {
		n.best, changed = below.best, true
	}
	if below.leastService < n.leastService {
		n.leastService, changed = below.leastService, true
	}
	if below.leastWeight < n.leastWeight {
		n.leastWeight, changed = below.leastWeight, true
	}
	return changed
}
