package fair

// rank orders a line. Its fields are compared in turn, lowest first.
type rank struct {
	due     int64   // microseconds; set only in lines that go by time
	load    float64 // work in flight per unit of weight
	service float64
	readyAt int64  // microseconds
	id      uint64 // the order in which tenants were added
}

func (r *rank) before(other *rank) bool {
	switch {
	case r.due != other.due:
		return r.due < other.due
	case r.load != other.load:
		return r.load < other.load
	default:
		return r.servedLess(other)
	}
}

func (r *rank) servedLess(other *rank) bool {
	switch {
	case r.service != other.service:
		return r.service < other.service
	case r.readyAt != other.readyAt:
		return r.readyAt < other.readyAt
	default:
		return r.id < other.id
	}
}

// claim is a tenant's bid for a slot, for the head of one queue.
type claim struct {
	line *line // nil when the tenant makes no bid
	rank
	weight float64
	held   int // the tenant's work in flight in the lane
	queue  Queue
}

// ticket is a claim's node in its line.
type ticket struct {
	left, right, parent *ticket
	priority            uint64
	leastServed         *ticket // of this subtree
	lightest            float64 // the least weight in this subtree
	claim
	tenant *Tenant
}

// line is a treap of tickets: a search tree by rank and a heap by priority.
// Each subtree knows its least served ticket, so the least served of all those
// under any load is found in one descent.
type line struct {
	root   *ticket
	weight float64 // of all tickets
	held   int     // by all tickets
}

func (l *line) empty() bool { return l.root == nil }

// first returns the ticket of the lowest rank, or nil.
func (l *line) first() *ticket {
	t := l.root
	for t != nil && t.left != nil {
		t = t.left
	}
	return t
}

// leastServedUnder returns the least served ticket with less than the load, or nil.
func (l *line) leastServedUnder(load float64) *ticket {
	var best *ticket
	for t := l.root; t != nil; {
		if t.load >= load {
			t = t.left
			continue
		}
		best = lessServed(best, t)
		if t.left != nil {
			best = lessServed(best, t.left.leastServed)
		}
		t = t.right
	}
	return best
}

func lessServed(a, b *ticket) *ticket {
	if a == nil || b != nil && b.servedLess(&a.rank) {
		return b
	}
	return a
}

// file moves the ticket to where the claim belongs.
func (t *ticket) file(c claim) {
	if t.claim == c {
		return
	}
	if t.line != nil {
		t.line.remove(t)
	}
	t.claim = c
	if t.line != nil {
		t.line.insert(t)
	}
}

func (l *line) insert(t *ticket) {
	l.weight += t.weight
	l.held += t.held
	t.left, t.right, t.parent = nil, nil, nil
	link := &l.root
	for *link != nil {
		t.parent = *link
		if t.before(&t.parent.rank) {
			link = &t.parent.left
		} else {
			link = &t.parent.right
		}
	}
	*link = t
	for t.parent != nil && t.priority > t.parent.priority {
		l.raise(t).summarize()
	}
	t.summarize()
	for above := t.parent; above != nil && above.absorb(t); {
		above = above.parent
	}
}

func (l *line) remove(t *ticket) {
	oldParent := t.parent
	for t.left != nil && t.right != nil {
		if t.left.priority > t.right.priority {
			l.raise(t.left)
		} else {
			l.raise(t.right)
		}
	}
	child := t.left
	if child == nil {
		child = t.right
	}
	l.replace(t, child)

	// The raised tickets have new subtrees. Above them, only summaries that t was part of change.
	above := t.parent
	for ; above != oldParent; above = above.parent {
		above.summarize()
	}
	for above != nil && above.summarize() {
		above = above.parent
	}

	l.weight -= t.weight
	l.held -= t.held
	if l.empty() {
		l.weight = 0 // drops accumulated rounding
	}
}

// raise rotates t above its parent, which it returns.
func (l *line) raise(t *ticket) *ticket {
	parent := t.parent
	l.replace(parent, t)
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
func (l *line) replace(old, heir *ticket) {
	switch {
	case old.parent == nil:
		l.root = heir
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
	leastServed, lightest := t.leastServed, t.lightest
	t.leastServed, t.lightest = t, t.weight
	if t.left != nil {
		t.absorb(t.left)
	}
	if t.right != nil {
		t.absorb(t.right)
	}
	return t.leastServed != leastServed || t.lightest != lightest
}

// absorb adds a descendant's summary to t's and reports whether that changed it.
func (t *ticket) absorb(below *ticket) bool {
	changed := false
	if below.leastServed.servedLess(&t.leastServed.rank) {
		t.leastServed, changed = below.leastServed, true
	}
	if below.lightest < t.lightest {
		t.lightest, changed = below.lightest, true
	}
	return changed
}
