package fair

import (
	"container/heap"
	"time"
)

// timers is an indexed heap of the tenants whose bids change with time alone,
// soonest first. A tenant is in it exactly when its timer is not zero.
type timers []*Tenant

// set moves the tenant's timer. The zero time clears it.
func (a *timers) set(t *Tenant, at time.Time) {
	old := t.timer
	t.timer = at
	switch {
	case old.Equal(at):
	case old.IsZero():
		heap.Push(a, t)
	case at.IsZero():
		heap.Remove(a, t.timerIndex)
	default:
		heap.Fix(a, t.timerIndex)
	}
}

func (a timers) Len() int           { return len(a) }
func (a timers) Less(i, j int) bool { return a[i].timer.Before(a[j].timer) }

func (a timers) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].timerIndex, a[j].timerIndex = i, j
}

func (a *timers) Push(x any) {
	t := x.(*Tenant)
	t.timerIndex = len(*a)
	*a = append(*a, t)
}

func (a *timers) Pop() any {
	last := len(*a) - 1
	t := (*a)[last]
	(*a)[last] = nil
	*a = (*a)[:last]
	return t
}
