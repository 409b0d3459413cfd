package dispatcher

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func (r *round) admissionHorizon() time.Time { return r.now.Add(r.Timing.AdmitAhead) }

// callTurns gives turns to the lines that have an instant or a job to admit.
func (r *round) callTurns() {
	if !r.upcoming.reached(r.now.Add(r.admitBy())) {
		return
	}
	called := len(r.turns)
	for r.upcoming.reached(r.admissionHorizon()) {
		l := r.upcoming[0].line
		r.upcoming.place(l, false)
		l.inTurns, r.turns = true, append(r.turns, l)
	}
	// In a rush that takes several rounds to admit, the heavier tenants come first.
	slices.SortFunc(r.turns[called:], func(a, b *line) int {
		return cmp.Or(a.turnAt().Compare(b.turnAt()), cmp.Compare(b.owner.tenant.Weight, a.owner.tenant.Weight))
	})
}

// takeTurns takes the next entries to admit, by deficit round robin: at each of
// its turns a line earns as many as its tenant's weight.
func (r *round) takeTurns() []*store.QueueEntry {
	var taken []*store.QueueEntry
	var starved []*line
	defer func() { r.turns = append(r.turns, starved...) }()
	horizon := r.admissionHorizon()
	takenOf := map[*line]int64{}
	for len(r.turns) > 0 && len(taken) < r.most.admissions {
		l := r.turns[0]
		wanted := func() bool {
			return !l.owner.tenant.Leaving() && l.length() > 0 && (!l.head().After(horizon) || takenOf[l] < l.roomForStalled())
		}
		if l.credit < 1 {
			l.credit += l.owner.tenant.Weight
		}
		for ; l.credit >= 1 && wanted() && !l.starved(); l.credit-- {
			if len(taken) == r.most.admissions {
				return taken // it goes on with this turn in the next round
			}
			taken = append(taken, r.take(l))
			takenOf[l]++
		}
		r.turns = r.turns[1:]
		switch {
		case !wanted():
			l.inTurns, l.credit = false, 0
			r.awaitAdmission(l.owner)
		case l.starved():
			starved = append(starved, l)
		default:
			r.turns = append(r.turns, l)
		}
	}
	return taken
}
