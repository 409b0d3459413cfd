package dispatcher

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/policy"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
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

	// upcoming orders the lines that await admission, and turns holds those
	// whose time has come. queued orders every queue that is not empty.
	upcoming, queued lineHeap
	turns            []*line
	// thirsty queues are read further at the start of the next round, and
	// unsettled ones have their heads offered to the policy again.
	thirsty, unsettled map[*line]struct{}

	size roundSize
	// lettersPerShard is how many letters the next round expects to be able to take.
	lettersPerShard int
	// slowest is about the longest that a round took, as of lastRound. That is
	// zero until one has succeeded.
	slowest   time.Duration
	lastRound time.Time

	// unpickedSince is since when ready work that nothing holds has got no slot.
	unpickedSince time.Time
	// probe is a slot that has not been seen claimed, and lastGrant the next to be.
	probe, lastGrant *store.Slot

	committed, renewed, reviewed, active time.Time
}

// member is a tenant of the pool.
type member struct {
	tenant  *store.Tenant
	counter store.Counter
	share   *fair.Tenant
	lines   [store.QueueCount]*line

	touched bool // by the current round
}

// count brings the counter up to date with the lines and the policy.
func (m *member) count() *store.Counter {
	m.counter.Account = store.Account(m.share.Account())
	for i, l := range m.lines {
		length, head := m.counter.LengthAndHead(store.Queue(i))
		*length, *head = l.length(), l.head()
	}
	return &m.counter
}

// room is how many more fires may wait in a lane.
func (m *member) room(lane fire.Lane) int64 {
	return int64(m.tenant.MaxWaiting) - m.count().Waiting(lane)
}

func (t *Term) join(tenant *store.Tenant, c *store.Counter) *member {
	m := &member{tenant: tenant, counter: *c, share: t.policy.Add(tenant.Name, policy.Quota(tenant), fair.Account(c.Account))}
	for i := range m.lines {
		length, head := c.LengthAndHead(store.Queue(i))
		l := newLine(m, store.Queue(i), *length, *head)
		m.lines[i] = l
		if l.kind.IsRunQueue() && l.low() {
			t.thirsty[l] = struct{}{}
		}
	}
	t.members[tenant.Name] = m
	t.awaitAdmission(m)
	return m
}

func (t *Term) leave(m *member) {
	t.policy.Remove(m.share)
	for _, l := range m.lines {
		if l.kind.IsRunQueue() {
			t.queued.place(l, false)
		} else {
			t.upcoming.place(l, false)
		}
		delete(t.thirsty, l)
		delete(t.unsettled, l)
	}
	delete(t.members, m.tenant.Name)
}

// awaitAdmission files each of a tenant's lines that are not queues under its
// first entry, unless that line is having its turns or the tenant is leaving.
func (t *Term) awaitAdmission(m *member) {
	for _, l := range m.lines[store.Upcoming:] {
		t.upcoming.place(l, !l.inTurns && !m.tenant.Leaving())
	}
}
