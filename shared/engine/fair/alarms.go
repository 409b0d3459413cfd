package fair

import (
	"container/heap"
	"time"
)

// alarms is an indexed heap of the tenants whose claims change with time alone,
// soonest first. A tenant is in it exactly when its alarm is not zero.
type alarms []*Tenant

// set moves the tenant's alarm. The zero time clears it.
func (a *alarms) set(t *Tenant, at time.Time) {
	old := t.alarm
	t.alarm = at
	switch {
	case old.Equal(at):
	case old.IsZero():
		heap.Push(a, t)
	case at.IsZero():
		heap.Remove(a, t.alarmIndex)
	default:
		heap.Fix(a, t.alarmIndex)
	}
}

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].alarm.Before(a[j].alarm) }

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].alarmIndex, a[j].alarmIndex = i, j
}

func (a *alarms) Push(x any) {
	t := x.(*Tenant)
	t.alarmIndex = len(*a)
	*a = append(*a, t)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	t := (*a)[last]
	(*a)[last] = nil
	*a = (*a)[:last]
	return t
}
