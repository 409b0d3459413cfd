// Package chores does a pool's slower work beside its dispatcher: the sweep,
// and the jobs that take many bounded steps.
//
// Each step is a transaction that checks what it changes, and reaches the
// dispatcher only through the inbox. So none needs the lease, and two at once
// do no harm.
package chores

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/quarantine"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/task"
)

const (
	sweepPeriod   = 500 * time.Millisecond
	slotsPerSweep = 2000
	endsPerCommit = 200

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
type Sweeper struct {
	books    lifecycle.Books
	pool     string
	queues   task.Queues
	announce lifecycle.Announce

	slotsSwept time.Time
	nextSlot   int
	// resent holds when each unclaimed attempt was last enqueued, by serial.
	// It is rebuilt in resending on each pass, so that it cannot grow.
	resent, resending map[int64]time.Time

	marksSwept, marksFrom time.Time
}

// NewSweeper returns a Sweeper for one pool. It is not safe for concurrent use.
func NewSweeper(books lifecycle.Books, pool string, queues task.Queues, announce lifecycle.Announce) *Sweeper {
	return &Sweeper{books: books, pool: pool, queues: queues, announce: announce, resending: map[int64]time.Time{}}
}

// Step does whichever sweeps are due.
func (s *Sweeper) Step(ctx context.Context) (more bool, err error) {
	now := s.books.Now()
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
	if err := s.books.DB.View(ctx, func(r table.Reader) (err error) {
		page := table.Range{Prefix: table.Key{s.pool}, From: table.Key{s.nextSlot}, Limit: slotsPerSweep}
		slots, err = store.Readable(store.Slots.Scan(r, page))
		return err
	}); err != nil {
		return err
	}
	var expired []store.SlotRef
	var unclaimed []*store.Slot
	for _, slot := range slots {
		if slot.Expired(now) {
			expired = append(expired, slot.SlotRef)
		} else if slot.Claimant == "" && s.resend(slot, now) {
			unclaimed = append(unclaimed, slot)
		}
	}
	if len(slots) == slotsPerSweep {
		s.nextSlot = slots[len(slots)-1].Number + 1
	} else {
		s.nextSlot, s.resent, s.resending = 0, s.resending, map[int64]time.Time{}
	}
	var failures []error
	for refs := range slices.Chunk(expired, endsPerCommit) {
		mark, err := quarantine.Update(ctx, s.books, s.pool, func(c *lifecycle.Change) error { return c.Sweep(refs) })
		if failures = append(failures, err); mark != nil {
			s.announce(ctx, []*store.Mark{mark})
		}
	}
	for _, t := range task.Batch(unclaimed) {
		failures = append(failures, t.Send(ctx, s.queues))
	}
	return errors.Join(failures...)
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
			Prefix: table.Key{s.pool, shard}, From: table.Key{s.marksFrom}, Before: table.Key{now.Add(-markPatience)}, Limit: marksPerShard,
		}
	}
	var marks []*store.Mark
	if err := s.books.DB.View(ctx, func(r table.Reader) error {
		shards, err := store.Readable(store.Outbox.ScanEach(r, ranges))
		marks = slices.Concat(shards...)
		return err
	}); err != nil {
		return err
	}
	if len(marks) == 0 {
		s.marksFrom = now.Add(-markSkew)
		return nil
	}
	s.announce(ctx, marks)
	return nil
}
