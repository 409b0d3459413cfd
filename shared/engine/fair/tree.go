package fair

// ticket is a claim's node in its tree.
type ticket struct {
	left, right, parent *ticket
	priority            uint64
	summary
	claim
	tenant *Tenant
}

// summary describes a ticket and all below it.
type summary struct {
	next         *ticket // the one whose turn is first
	leastService float64
	lightest     float64 // the least weight
}

// tree is a treap of tickets: a search tree by place and a heap by priority.
// With the summaries, one descent finds whose turn it is among all the tickets
// before any place.
type tree struct {
	root   *ticket
	weight float64 // of all tickets
	held   int     // by all tickets
}

// first returns a ticket of the lowest place. The tree must not be empty.
func (tr *tree) first() *ticket {
	t := tr.root
	for t.left != nil {
		t = t.left
	}
	return t
}

// nextBefore returns whose turn it is among the tickets before the place, or nil.
func (tr *tree) nextBefore(bound place) *ticket {
	var next *ticket
	for t := tr.root; t != nil; {
		if !t.place.before(bound) {
			t = t.left
			continue
		}
		if next == nil || t.turn.before(&next.turn) {
			next = t
		}
		if t.left != nil && t.left.next.turn.before(&next.turn) {
			next = t.left.next
		}
		t = t.right
	}
	return next
}

// servedAtMost returns a ticket with no more than that service, or nil.
func (tr *tree) servedAtMost(service float64) *ticket {
	for t := tr.root; t != nil && t.leastService <= service; {
		switch {
		case t.service <= service:
			return t
		case t.left != nil && t.left.leastService <= service:
			t = t.left
		default:
			t = t.right
		}
	}
	return nil
}

// file moves the ticket to where the claim belongs.
func (t *ticket) file(c claim) {
	if t.claim == c {
		return
	}
	if t.tree != nil {
		t.tree.remove(t)
	}
	t.claim = c
	if t.tree != nil {
		t.tree.insert(t)
	}
}

func (tr *tree) insert(t *ticket) {
	tr.weight += t.weight
	tr.held += t.held
	t.left, t.right, t.parent = nil, nil, nil
	link := &tr.root
	for *link != nil {
		t.parent = *link
		if t.place.before(t.parent.place) {
			link = &t.parent.left
		} else {
			link = &t.parent.right
		}
	}
	*link = t
	for t.parent != nil && t.priority > t.parent.priority {
		tr.raise(t).summarize()
	}
	t.summarize()
	for above := t.parent; above != nil && above.absorb(t); {
		above = above.parent
	}
}

func (tr *tree) remove(t *ticket) {
	oldParent := t.parent
	for t.left != nil && t.right != nil {
		if t.left.priority > t.right.priority {
			tr.raise(t.left)
		} else {
			tr.raise(t.right)
		}
	}
	child := t.left
	if child == nil {
		child = t.right
	}
	tr.replace(t, child)

	// The raised tickets have new subtrees. Above them, only summaries that t was part of change.
	above := t.parent
	for ; above != oldParent; above = above.parent {
		above.summarize()
	}
	for above != nil && above.summarize() {
		above = above.parent
	}

	tr.weight -= t.weight
	tr.held -= t.held
	if tr.root == nil {
		tr.weight = 0 // drops accumulated rounding
	}
}

// raise rotates t above its parent, which it returns.
func (tr *tree) raise(t *ticket) *ticket {
	parent := t.parent
	tr.replace(parent, t)
	var moved *ticket
	if parent.left == t {
		moved = t.right
		parent.left, t.right = moved, parent
	} else {
		moved = t.left
		parent.right, t.left = moved, parent
	}
	parent.parent = t
	if moved != nil {
		moved.parent = parent
	}
	return parent
}

// replace hangs heir, which may be nil, where old hangs.
func (tr *tree) replace(old, heir *ticket) {
	switch {
	case old.parent == nil:
		tr.root = heir
	case old.parent.left == old:
		old.parent.left = heir
	default:
		old.parent.right = heir
	}
	if heir != nil {
		heir.parent = old.parent
	}
}

// summarize rebuilds t's summary from its children and reports whether it changed.
func (t *ticket) summarize() bool {
	old := t.summary
	t.summary = summary{next: t, leastService: t.service, lightest: t.weight}
	if t.left != nil {
		t.absorb(t.left)
	}
	if t.right != nil {
		t.absorb(t.right)
	}
	return t.summary != old
}

// absorb adds a descendant's summary to t's and reports whether that changed it.
func (t *ticket) absorb(below *ticket) bool {
	changed := false
	if below.next.turn.before(&t.next.turn) {
		t.next, changed = below.next, true
	}
	if below.leastService < t.leastService {
		t.leastService, changed = below.leastService, true
	}
	if below.lightest < t.lightest {
		t.lightest, changed = below.lightest, true
	}
	return changed
}
