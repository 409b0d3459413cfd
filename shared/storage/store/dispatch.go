package store

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Lease says which dispatcher runs a pool, and holds the pool's own counters.
type Lease struct {
	Pool string

	// Epoch grows with each new holder. Every dispatch commit checks it.
	Epoch int64
	Until time.Time

	// InboxFrom is a time before which no letter is left.
	InboxFrom time.Time
	// Serial is that of the last slot given out.
	Serial   int64
	Floors   [fire.Lanes]float64
	InFlight [fire.Lanes]int

	// RoundAt is when a round last committed. Taking or renewing the lease does not move it.
	RoundAt time.Time
	// StuckSince is when work that nothing holds last moved, or zero if there is no such work.
	StuckSince time.Time
	// GapFrom and GapUntil bound the last time in which no round committed for longer than a lease.
	GapFrom, GapUntil time.Time
	// ResumedAt is when a dispatcher last took a lease that nobody had wanted for a while.
	ResumedAt time.Time
}

// Leases is keyed by pool.
var Leases = table.Define[Lease]("Leases", 1)

// Queue is one of a tenant's ordered lists: a fair.Queue, or one of those below.
type Queue int

const (
	// Upcoming holds each running trigger's next instant that is yet to be admitted.
	Upcoming Queue = fire.RunQueues
	// Stalled holds that instant instead while the waiting quota keeps it out.
	// Its ReadyAt is then the time of the next look, not the due time.
	Stalled Queue = fire.RunQueues + 1
	// Later holds the jobs whose time has not come.
	Later Queue = fire.RunQueues + 2
	// QueueCount is the number of lines per tenant.
	QueueCount = fire.RunQueues + 3
)

// IsRunQueue reports whether the line's entries compete for slots.
func (q Queue) IsRunQueue() bool { return q < Upcoming }

// HoldsFires reports whether the line's entries stand for fires, and not for instants.
func (q Queue) HoldsFires() bool { return q.IsRunQueue() || q == Later }

// Account is the stored form of the fair-share policy's account of a tenant.
type Account struct {
	InFlight [fire.Lanes]int
	// Service is in slot-seconds per unit of weight.
	Service [fire.Lanes]float64
	// Tokens and CatchUpTokens are the levels of the rate buckets at RefilledAt.
	Tokens, CatchUpTokens float64
	RefilledAt            time.Time
}

// Counter is everything that the dispatcher counts for one tenant.
type Counter struct {
	Pool   string
	Tenant string

	Account
	// Length counts the entries of each queue and of Upcoming, and Head is a
	// time at or before the first. Extent covers the other lines too.
	Length [Upcoming + 1]int64
	Head   [Upcoming + 1]time.Time
	// Parked counts the waiting fires that stand in no queue.
	Parked [fire.Lanes]int64
	// Backlog counts the missed instants that are not fires yet.
	Backlog int64
	// Received is the part of Usage.Submitted that the lengths include.
	Received int64

	// StalledLength counts the triggers that the waiting quota has stalled.
	StalledLength int64
	StalledHead   time.Time
	// LaterLength counts the jobs whose time has not come. ReceivedLater is the
	// part of Usage.SubmittedLater that it includes.
	LaterLength   int64
	LaterHead     time.Time
	ReceivedLater int64
	// HeldByQuotaAt is when the tenant's own limits were last seen to hold a ready
	// scheduled fire, and HeldByPoolAt when the pool alone was.
	HeldByQuotaAt time.Time `table:"column=LimitedAt"`
	HeldByPoolAt  time.Time `table:"column=CrowdedAt"`
}

// LengthAndHead returns where the counter keeps a line's length and head.
func (c *Counter) LengthAndHead(queue Queue) (length *int64, head *time.Time) {
	switch queue {
	case Stalled:
		return &c.StalledLength, &c.StalledHead
	case Later:
		return &c.LaterLength, &c.LaterHead
	default:
		return &c.Length[queue], &c.Head[queue]
	}
}

// Counters is keyed by pool and tenant. A missing row means zeroes.
var Counters = table.Define[Counter]("Counters", 2)

// Waiting counts a lane's fires that hold no slot. That is what the waiting
// quota limits.
func (c *Counter) Waiting(lane fire.Lane) int64 {
	n := c.Parked[lane]
	for q := range fire.RunQueue(fire.RunQueues) {
		if q.Lane() == lane {
			n += c.Length[q]
		}
	}
	return n
}

// Ready reports whether a queue's first fire could start at now but for a limit.
func (c *Counter) Ready(q fire.RunQueue, now time.Time) bool {
	return c.Length[q] > 0 && !c.Head[q].After(now)
}

// QueueEntry is a place in a line.
type QueueEntry struct {
	Tenant  string    `json:"tenant"`
	Queue   Queue     `json:"line" table:"column=Line"`
	ReadyAt time.Time `json:"ready"`
	Trigger string    `json:"trigger,omitempty"`
	Instant time.Time `json:"instant"`
	Tag     string    `json:"tag,omitempty"`
	// QueueVersion is the fire's ticket or, in Upcoming, the schedule version's generation.
	QueueVersion int64 `json:"ticket" table:"column=Ticket"`

	// StaleAt is when the fire, still here, counts as missed or truncated.
	StaleAt time.Time `json:"stale,omitzero"`
	Armable bool      `json:"armable,omitempty"`
	// EarlierInstant, beside an instant, is that of an earlier fire of the trigger. If
	// that one is overdue, the trigger is piling up.
	EarlierInstant time.Time `json:"watched,omitzero" table:"column=Watched"`
}

// QueueEntries is keyed so that each line reads in the order that it is served.
var QueueEntries = table.Define[QueueEntry]("Lines", 7)

// FireID identifies the fire that the entry stands for.
func (e *QueueEntry) FireID() fire.ID {
	return fire.ID{Tenant: e.Tenant, Instant: e.Instant, Trigger: e.Trigger, Tag: e.Tag}
}

// Compare orders two entries of one line as their keys do.
func (e *QueueEntry) Compare(o *QueueEntry) int {
	if c := e.ReadyAt.Compare(o.ReadyAt); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(e.Trigger, o.Trigger), e.Instant.Compare(o.Instant),
		cmp.Compare(e.Tag, o.Tag), cmp.Compare(e.QueueVersion, o.QueueVersion))
}

// SlotRef names one use of a slot, and so one attempt. Numbers are used again;
// serials never are.
type SlotRef struct {
	Number int   `json:"n"`
	Serial int64 `json:"s"`
}

// Slot is an attempt in flight. The dispatcher makes the row, the first claim
// takes it, and whoever deletes it ends the attempt and releases the slot.
type Slot struct {
	Pool string
	SlotRef

	Tenant       string
	Instant      time.Time
	Trigger      string
	Tag          string
	QueueVersion int64 `json:"Ticket" table:"column=Ticket"`
	Queue        fire.RunQueue
	Tier         fire.Tier
	// StartAt is the time of dispatch, or the due time of an armed fire.
	StartAt time.Time

	// Claimant is empty until the attempt is claimed. Past Until, the sweep
	// ends it.
	Claimant string
	Until    time.Time
	// OverlapGate and KeyGate name the gates that the attempt went through.
	OverlapGate string
	KeyGate     string

	// Heartbeat and Deadline are set when the target may complete later, and
	// Detached once it has said that it will.
	Heartbeat time.Duration
	Deadline  time.Time
	Detached  bool
	// HeldByQuota is set if the tenant's own quotas, or its suspension, held its
	// scheduled fires at some time after this one was due.
	HeldByQuota bool `json:"Limited" table:"column=Limited"`
	// ReclaimAt is when a worker that has been told to stop loses the slot.
	ReclaimAt time.Time
	// CreditedGap is the end of the last gap in service that Until has been moved
	// for. A heartbeat clears it.
	CreditedGap time.Time
}

// Slots is keyed by pool and number. Using numbers again keeps the table free
// of the deleted rows that slow a scan.
var Slots = table.Define[Slot]("Slots", 2)

// FireID identifies the fire that holds the slot.
func (s *Slot) FireID() fire.ID {
	return fire.ID{Tenant: s.Tenant, Instant: s.Instant, Trigger: s.Trigger, Tag: s.Tag}
}

// Expired reports whether a claimed attempt's lease has run out.
func (s *Slot) Expired(now time.Time) bool { return s.Claimant != "" && !now.Before(s.Until) }

// HeldSlots reads the slots that refs name. A slot whose attempt has ended is nil.
func HeldSlots(r table.Reader, pool string, refs []SlotRef) ([]*Slot, error) {
	keys := make([]table.Key, len(refs))
	for i, ref := range refs {
		keys[i] = table.Key{pool, ref.Number}
	}
	slots, err := Slots.GetMany(r, keys)
	for i, slot := range slots {
		if slot != nil && slot.Serial != refs[i].Serial {
			slots[i] = nil
		}
	}
	return slots, err
}
