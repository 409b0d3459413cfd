// Package maintenance does a pool's slower work beside its dispatcher: the sweep,
// and the jobs that take many bounded steps.
//
// Each step is a transaction that checks what it changes, and reaches the
// dispatcher only through the inbox. So none needs the lease, and two at once
// do no harm.
package maintenance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/task"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	sweepPeriod   = 500 * time.Millisecond
	slotsPerSweep = 2000

	// An unclaimed attempt is enqueued again after firstResend, and then each
	// time that its wait has doubled, but at least every lastResend.
	firstResend, lastResend = 3 * time.Second, time.Minute

	// A mark is announced again once it is markPatience old.
	markPatience  = 30 * time.Second
	markPeriod    = 5 * time.Second
	marksPerShard = 250
	// markSkew allows for marks that commit long after their clock was read.
	markSkew = 10 * time.Minute
)

// Sweeper repairs what Cloud Tasks, Pub/Sub or a crash left undone.
// It also takes back the slots of cancelled workers. It is not safe for concurrent use.
type Sweeper struct {
	SweepConfig
	api apiWatch
	// since is when the present run of successful reads began.
	since time.Time
	// checkingDoom is set for the pass over the slots that began at doomChecked.
	checkingDoom bool
	doomChecked  time.Time

	slotsSwept time.Time
	nextSlot   int
	// resent holds when each unclaimed attempt was last enqueued, by serial.
	// It is rebuilt in resending on each pass, so that it cannot grow.
	resent, resending map[int64]time.Time

	marksSwept, marksFrom time.Time
}

// SweepConfig is what a pool's sweep needs.
type SweepConfig struct {
	Store   lifecycle.Store
	Pool    string
	Queues  task.Queues
	Publish lifecycle.PublishEvents
	// Lease is the length of the dispatcher's lease.
	Lease time.Duration
	// CheckAPI may be nil, and the API is then taken to be up.
	CheckAPI CheckAPI
}

// NewSweeper returns a Sweeper for one pool.
func NewSweeper(c SweepConfig) *Sweeper {
	return &Sweeper{SweepConfig: c, api: apiWatch{store: c.Store, pool: c.Pool, check: c.CheckAPI}, resending: map[int64]time.Time{}}
}

// Step does whichever sweeps are due.
func (s *Sweeper) Step(ctx context.Context) (more bool, err error) {
	now := s.Store.Now()
	if now.Sub(s.slotsSwept).Abs() >= sweepPeriod {
		s.slotsSwept, err = now, s.sweepSlots(ctx, now)
	}
	if now.Sub(s.marksSwept).Abs() >= markPeriod {
		s.marksSwept, err = now, errors.Join(err, s.sweepMarks(ctx, now))
	}
	return false, err
}

func (s *Sweeper) sweepSlots(ctx context.Context, now time.Time) error {
	var slots []*store.Slot
	var timedOut []*store.ReclaimedAttempt
	if err := s.Store.DB.View(ctx, func(r table.Reader) (err error) {
		page := table.Range{Prefix: table.Key{s.Pool}, From: table.Key{s.nextSlot}, Limit: slotsPerSweep}
		if slots, err = store.Slots.Scan(store.SkipDamaged(r), page); err != nil {
			return err
		}
		page = table.Range{Prefix: table.Key{s.Pool}, Through: table.Key{now}, Limit: rowsPerStep}
		timedOut, err = store.ReclaimedByUntil.Scan(store.SkipDamaged(r), page)
		return err
	}); err != nil {
		s.since = time.Time{}
		return err
	}
	s.since = cmp.Or(s.since, now)
	if s.nextSlot == 0 {
		if s.checkingDoom = now.Sub(s.doomChecked).Abs() >= doomPeriod; s.checkingDoom {
			s.doomChecked = now
		}
	}
	failures := []error{
		s.resendUnclaimed(ctx, slots, now),
		s.change(ctx, refsOf(slots, func(slot *store.Slot) bool { return slot.Reclaimable(now) }), (*lifecycle.Tx).ReclaimSlots),
	}
	if s.checkingDoom {
		failures = append(failures, s.stopDoomed(ctx, slots))
	}
	if len(slots) == slotsPerSweep {
		s.nextSlot = slots[len(slots)-1].Number + 1
	} else {
		s.nextSlot, s.resent, s.resending = 0, s.resending, map[int64]time.Time{}
	}
	for _, a := range timedOut {
		slots = append(slots, &a.Slot)
	}
	return errors.Join(append(failures, s.endExpired(ctx, slots, now))...)
}

func (s *Sweeper) resendUnclaimed(ctx context.Context, slots []*store.Slot, now time.Time) (failures error) {
	var unclaimed []*store.Slot
	for _, slot := range slots {
		if slot.Claimant == "" && s.resend(slot, now) {
			unclaimed = append(unclaimed, slot)
		}
	}
	for _, t := range task.Pack(unclaimed) {
		failures = errors.Join(failures, t.Send(ctx, s.Queues))
	}
	return failures
}

// resend reports whether an unclaimed attempt is due another task.
func (s *Sweeper) resend(slot *store.Slot, now time.Time) bool {
	last, ok := s.resent[slot.Serial]
	if !ok {
		last = slot.StartAt
	}
	due := now.Sub(last) >= min(max(last.Sub(slot.StartAt), firstResend), lastResend)
	if due {
		last = now
	}
	s.resending[slot.Serial] = last
	return due
}

func (s *Sweeper) sweepMarks(ctx context.Context, now time.Time) error {
	ranges := make([]table.Range, store.Shards)
	for shard := range ranges {
		ranges[shard] = table.Range{
			Prefix: table.Key{s.Pool, shard}, From: table.Key{s.marksFrom}, Before: table.Key{now.Add(-markPatience)}, Limit: marksPerShard,
		}
	}
	var marks []*store.EventBatch
	if err := s.Store.DB.View(ctx, func(r table.Reader) error {
		shards, err := store.Outbox.ScanEach(store.SkipDamaged(r), ranges)
		marks = slices.Concat(shards...)
		return err
	}); err != nil {
		return err
	}
	if len(marks) == 0 {
		s.marksFrom = now.Add(-markSkew)
		return nil
	}
	s.Publish(ctx, marks)
	return nil
}
