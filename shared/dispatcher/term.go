package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/report"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// Term is one dispatcher's time in charge of a pool, and its copy of the pool's
// state. It is not safe for concurrent use.
type Term struct {
	*Dispatcher
	name string
	end  time.Time

	lease   store.Lease
	pool    *store.Pool
	policy  *fair.Pool
	members map[string]*member
	slots   slotNumbers

	// upcoming orders the tenants that await admission, and turns holds those
	// whose time has come. queued orders every queue that is not empty.
	upcoming, queued lineHeap
	turns            []*member
	// thirsty lines are read further at the start of the next round, and
	// unsettled ones have their heads offered to the policy again.
	thirsty, unsettled map[*line]struct{}

	committed, reviewed, active time.Time
}

// member is a tenant of the pool.
type member struct {
	tenant  *store.Tenant
	counter store.Counter
	share   *fair.Tenant
	lines   [store.LineCount]*line

	inTurns bool
	credit  float64 // instants that its admission turn has left
	touched bool    // by the current round
}

// count brings the counter up to date with the lines and the policy.
func (m *member) count() *store.Counter {
	m.counter.Account = m.share.Account()
	for i, l := range m.lines {
		length, head := m.counter.Extent(store.Line(i))
		*length, *head = l.length(), l.head()
	}
	return &m.counter
}

// room is how many more fires may wait in a lane.
func (m *member) room(lane fair.Lane) int64 {
	return int64(m.tenant.MaxWaiting) - m.count().Waiting(lane)
}

func (d *Dispatcher) load(ctx context.Context, lease store.Lease, end time.Time) (*Term, error) {
	t := &Term{
		Dispatcher: d, name: lease.Pool, end: end, lease: lease,
		members: map[string]*member{}, thirsty: map[*line]struct{}{}, unsettled: map[*line]struct{}{},
	}
	inPool := table.Range{Prefix: table.Key{t.name}}
	return t, d.Books.DB.View(ctx, func(r table.Reader) error {
		if err := t.readPool(r); err != nil {
			return err
		}
		t.policy = fair.NewPool(t.pool.Limits(), lease.Floors, d.Order)
		slots, err := store.Readable(store.Slots.Scan(r, inPool))
		if err != nil {
			return err
		}
		t.slots = newSlotNumbers(slots)
		counters, err := store.Readable(store.Counters.Scan(r, inPool))
		if err != nil {
			return err
		}
		names := make([]string, len(counters))
		for i, c := range counters {
			names[i] = c.Tenant
		}
		tenants, err := t.readTenants(r, names)
		for i, tenant := range tenants {
			t.join(tenant, counters[i])
		}
		return err
	})
}

func (t *Term) readPool(r table.Reader) (err error) {
	if t.pool, err = store.Pools.Get(r, t.name); err == nil && t.pool == nil {
		return fmt.Errorf("%w: %q", ErrNoPool, t.name)
	}
	return err
}

// readTenants returns a row for every name. One that is gone comes back as
// deleting, and one that is damaged as suspended, which keeps its work.
func (t *Term) readTenants(r table.Reader, names []string) ([]*store.Tenant, error) {
	keys := make([]table.Key, len(names))
	for i, name := range names {
		keys[i] = table.Key{name}
	}
	tenants, err := store.Tenants.GetMany(r, keys)
	_, damaged := errors.AsType[*table.DecodeError](err)
	if tenants, err = store.Readable(tenants, err); err != nil {
		return nil, err
	}
	for i, tenant := range tenants {
		if tenant == nil {
			tenants[i] = store.NewTenant(names[i], t.name, time.Time{})
			tenants[i].Suspended, tenants[i].Deleting = true, !damaged
		}
	}
	return tenants, nil
}

func (t *Term) join(tenant *store.Tenant, c *store.Counter) *member {
	m := &member{tenant: tenant, counter: *c, share: t.policy.Add(tenant.Name, tenant.Quota(), c.Account)}
	for i := range m.lines {
		length, head := c.Extent(store.Line(i))
		l := newLine(m, store.Line(i), *length, *head)
		m.lines[i] = l
		if l.kind != store.Upcoming && l.low() {
			t.thirsty[l] = struct{}{}
		}
	}
	t.members[tenant.Name] = m
	t.awaitAdmission(m)
	return m
}

func (t *Term) leave(m *member) {
	t.policy.Remove(m.share)
	t.upcoming.place(m.lines[store.Upcoming], false)
	for _, l := range m.lines {
		t.queued.place(l, false)
		delete(t.thirsty, l)
		delete(t.unsettled, l)
	}
	delete(t.members, m.tenant.Name)
}

// awaitAdmission files a tenant under its next instant, unless it is having its
// turns, leaving, or at its waiting limit.
func (t *Term) awaitAdmission(m *member) {
	t.upcoming.place(m.lines[store.Upcoming], !m.inTurns && !m.tenant.Leaving() && m.room(fair.OnTime) > 0)
}

// measure hands the pool's gauges to the metrics.
func (t *Term) measure(now time.Time) {
	if t.Metrics == nil {
		return
	}
	t.Metrics.SetPool(t.name, report.Gauges(t.pool, t.policy.InFlight(), func(yield func(*store.Tenant, *store.Counter) bool) {
		for _, m := range t.members {
			if !yield(m.tenant, &m.counter) {
				return
			}
		}
	}, now))
}

// slotNumbers hands out a freed number before a new one.
type slotNumbers struct {
	serials []int64 // of each number's holder, or 0
	free    []int
}

func newSlotNumbers(held []*store.Slot) slotNumbers {
	var n slotNumbers
	for _, s := range held { // in order of number
		for len(n.serials) < s.Number {
			n.free = append(n.free, len(n.serials))
			n.serials = append(n.serials, 0)
		}
		n.serials = append(n.serials, s.Serial)
	}
	return n
}

func (n *slotNumbers) take(serial int64) store.SlotRef {
	if len(n.free) == 0 {
		n.free, n.serials = append(n.free, len(n.serials)), append(n.serials, 0)
	}
	number := n.free[len(n.free)-1]
	n.free, n.serials[number] = n.free[:len(n.free)-1], serial
	return store.SlotRef{Number: number, Serial: serial}
}

// give frees a number, unless its row was already gone when the term began.
func (n *slotNumbers) give(ref store.SlotRef) {
	if ref.Number < len(n.serials) && n.serials[ref.Number] == ref.Serial {
		n.free, n.serials[ref.Number] = append(n.free, ref.Number), 0
	}
}
