package dispatcher

import (
	"cmp"
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/task"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// round is one pass of a Term, and the writes that it has decided on.
type round struct {
	*Term
	now time.Time
	// began is by the monotonic clock.
	began time.Time
	most  bounds
	// more is set when a bound cut the round short.
	more bool

	letters   []*store.InboxMessage
	forwards  map[string][]*store.TenantDelta // by pool
	touched   []*member
	added     map[entryKey]*store.QueueEntry
	removed   []*store.QueueEntry
	fires     map[*store.QueueEntry]*store.Fire
	arrears   []*store.MissedRange
	skips     []*store.SkippedRange
	finished  []*store.ScheduleVersion
	tallies   []*store.BatchCount
	comingDue []*store.QueueEntry // jobs that leave the Later line
	evicted   []lifecycle.StaleEntry
	granted   []*store.Slot
	// thinned holds the lines that lost entries to anything but a pick.
	thinned map[*line]bool
	leaving []*member
}

type entryKey struct {
	tenant, trigger, tag string
	line                 store.Queue
	ready, instant       time.Time
	queueVersion         int64
}

func keyOf(e *store.QueueEntry) entryKey {
	return entryKey{e.Tenant, e.Trigger, e.Tag, e.Queue, e.ReadyAt.UTC(), e.Instant.UTC(), e.QueueVersion}
}

// Round runs one round. It returns the tasks to enqueue and how long to wait
// before the next. After an error the Term must not be used again.
func (t *Term) Round(ctx context.Context) ([]task.Task, time.Duration, error) {
	r := &round{Term: t, now: t.Store.Now(), began: time.Now(), most: t.size.bounds(), thinned: map[*line]bool{}}
	if err := t.Store.DB.View(ctx, func(snapshot table.Reader) error {
		r.callTurns()
		if err := r.refill(snapshot); err != nil {
			return err
		}
		if err := r.readInbox(snapshot); err != nil {
			return err
		}
		return cmp.Or(r.admit(snapshot), r.followProbe(snapshot))
	}); err != nil {
		return nil, 0, err
	}
	r.now = t.Store.Now()
	r.noteGap()
	r.pick()
	r.review()
	if err := r.commit(ctx); err != nil {
		return nil, 0, err
	}
	t.slowest, t.lastRound = r.slowestRound(), time.Now()
	t.Metrics.Round(t.name)
	return task.Pack(r.granted), r.wait(t.Store.Now()), nil
}

// slowestRound is about the longest that this round, so far, or a recent one has taken.
func (r *round) slowestRound() time.Duration {
	faded := r.slowest - time.Since(cmp.Or(r.lastRound, r.began))/slownessFades
	return max(time.Since(r.began), faded)
}

// refill reads further into the lines that run low. It comes first in a round,
// while the snapshot and memory still agree.
func (r *round) refill(snapshot table.Reader) error {
	var lines []*line
	var ranges []table.Range
	rows := 0
	include := func(l *line) (fits bool) {
		if !l.low() {
			return true
		}
		if len(lines) == r.most.refills || rows > 0 && rows+l.reach > r.most.refillRows {
			r.more = true
			return false
		}
		lines, ranges, rows = append(lines, l), append(ranges, l.next()), rows+l.reach
		return true
	}
	// Queues come first, since the picks wait for them.
	for l := range r.thirsty {
		if !include(l) {
			break
		}
		delete(r.thirsty, l)
	}
	for _, l := range r.turns[:min(len(r.turns), r.most.refills)] {
		if !include(l) {
			break
		}
	}
	if len(lines) == 0 {
		return nil
	}
	found, err := store.QueueEntries.ScanEach(store.SkipDamaged(snapshot), ranges)
	for i, entries := range found {
		lines[i].extend(entries)
		r.unsettle(lines[i])
	}
	return err
}

func (r *round) touch(m *member) {
	if !m.touched {
		m.touched, r.touched = true, append(r.touched, m)
	}
}

// unsettle notes that a line's head may have changed.
func (r *round) unsettle(l *line) {
	if l.kind.IsRunQueue() {
		r.unsettled[l] = struct{}{}
	}
}

func (r *round) add(m *member, e *store.QueueEntry) {
	if r.added == nil {
		r.added = map[entryKey]*store.QueueEntry{}
	}
	r.added[keyOf(e)] = e
	m.lines[e.Queue].insert(e)
	r.unsettle(m.lines[e.Queue])
	r.touch(m)
}

// forget deletes the row of an entry that has left its line. One that came and
// went in the same round is never written.
func (r *round) forget(m *member, e *store.QueueEntry) {
	if key := keyOf(e); r.added[key] != nil {
		delete(r.added, key)
	} else {
		r.removed = append(r.removed, e)
	}
	r.touch(m)
}

func (r *round) take(l *line) *store.QueueEntry {
	e := l.pop()
	r.forget(l.owner, e)
	return e
}

// wait is the time until a round could next do something.
func (r *round) wait(now time.Time) time.Duration {
	if r.more || len(r.turns) > 0 || len(r.unsettled) > 0 {
		return 0
	}
	if len(r.letters) > 0 || len(r.granted) > 0 {
		r.active = now
	}
	poll := r.Timing.IdlePoll
	if r.queued.reached(now) {
		// A free slot then lies idle for about a hundredth of a job's length.
		poll = min(max(now.Sub(r.active)/100, r.Timing.BusyPoll), poll)
	}
	wake := span.Earlier(now.Add(poll), span.Earlier(r.renewal(), r.end))
	if at, ok := r.policy.NextWake(now); ok {
		wake = span.Earlier(wake, at)
	}
	if at, ok := r.policy.NextArmable(); ok {
		wake = span.Earlier(wake, at.Add(-r.armBy()))
	}
	if len(r.upcoming) > 0 {
		wake = span.Earlier(wake, r.upcoming[0].head.Add(-r.admitBy()))
	}
	return wake.Sub(now)
}

func (t *Term) renewal() time.Time { return t.committed.Add(t.Timing.Lease / 4) }

// Admission and arming each begin a little later than they may, and then reach
// as far as they may. That gathers a steady stream into a few commits and tasks.
func (t *Term) admitBy() time.Duration { return t.Timing.AdmitAhead * 5 / 6 }
func (t *Term) armBy() time.Duration   { return t.Timing.ArmAhead * 7 / 8 }
