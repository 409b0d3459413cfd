package dispatcher

import (
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/task"
)

// What one round may move. Together they stay under Spanner's 80,000 mutations.
const (
	maxLettersPerShard = 64
	maxNews            = 1000
	maxRefills         = 1024
	maxAdmissions      = 400
	maxEvictions       = 100
	maxPicks           = 500
)

// reviewPeriod is how often blocked queues are checked for stale fires, and the
// gauges taken.
const reviewPeriod = time.Second

// round is one pass of a Term, and the writes that it has decided on.
type round struct {
	*Term
	now time.Time
	// more is set when a bound cut the round short.
	more bool

	letters  []*store.Letter
	forwards map[string][]*store.Note // by pool
	touched  []*member
	added    map[entryKey]*store.Entry
	removed  []*store.Entry
	fires    map[*store.Entry]*store.Fire
	arrears  []*store.Arrears
	skips    []*store.Skip
	finished []*store.Stint
	tallies  []*store.Tally
	evicted  []*store.Entry
	granted  []*store.Slot
	leaving  []*member
}

type entryKey struct {
	tenant, trigger, tag string
	line                 store.Line
	ready, instant       time.Time
	ticket               int64
}

func keyOf(e *store.Entry) entryKey {
	return entryKey{e.Tenant, e.Trigger, e.Tag, e.Line, e.ReadyAt.UTC(), e.Instant.UTC(), e.Ticket}
}

// Round runs one round. It returns the tasks to enqueue and how long to wait
// before the next. After an error the Term must not be used again.
func (t *Term) Round(ctx context.Context) ([]task.Task, time.Duration, error) {
	r := &round{Term: t, now: t.Books.Now()}
	if err := t.Books.DB.View(ctx, func(snapshot table.Reader) error {
		r.callTurns()
		if err := r.refill(snapshot); err != nil {
			return err
		}
		if err := r.readInbox(snapshot); err != nil {
			return err
		}
		return r.admit(snapshot)
	}); err != nil {
		return nil, 0, err
	}
	r.now = t.Books.Now()
	r.review()
	r.pick()
	if err := r.commit(ctx); err != nil {
		return nil, 0, err
	}
	t.Metrics.Round(t.name)
	return task.Batch(r.granted), r.wait(t.Books.Now()), nil
}

// refill reads further into the lines that run low. It comes first in a round,
// while the snapshot and memory still agree.
func (r *round) refill(snapshot table.Reader) error {
	var lines []*line
	var ranges []table.Range
	for l := range r.thirsty {
		if len(lines) == maxRefills {
			r.more = true
			break
		}
		delete(r.thirsty, l)
		if l.low() {
			lines, ranges = append(lines, l), append(ranges, l.next())
		}
	}
	if len(lines) == 0 {
		return nil
	}
	found, err := store.Readable(store.Lines.ScanEach(snapshot, ranges))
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
	if l.kind != store.Upcoming {
		r.unsettled[l] = struct{}{}
	}
}

func (r *round) add(m *member, e *store.Entry) {
	if r.added == nil {
		r.added = map[entryKey]*store.Entry{}
	}
	r.added[keyOf(e)] = e
	m.lines[e.Line].insert(e)
	r.unsettle(m.lines[e.Line])
	r.touch(m)
}

// forget deletes the row of an entry that has left its line. One that came and
// went in the same round is never written.
func (r *round) forget(m *member, e *store.Entry) {
	if key := keyOf(e); r.added[key] != nil {
		delete(r.added, key)
	} else {
		r.removed = append(r.removed, e)
	}
	r.touch(m)
}

func (r *round) take(l *line) *store.Entry {
	e := l.pop()
	r.forget(l.owner, e)
	return e
}

// review has every queue's head looked at again, once in a while. That is how a
// fire goes stale in a queue that nothing moves.
func (r *round) review() {
	if r.now.Sub(r.reviewed).Abs() < reviewPeriod {
		return
	}
	r.reviewed = r.now
	for _, p := range r.queued {
		if l := p.line; len(l.loaded) > 0 && r.stale(l.loaded[0]) {
			r.unsettle(l)
		}
	}
	r.measure(r.now)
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
	wake := earlier(now.Add(poll), earlier(r.renewal(), r.end))
	if at, ok := r.policy.NextWake(now); ok {
		wake = earlier(wake, at)
	}
	if at, ok := r.policy.NextArmable(); ok {
		wake = earlier(wake, at.Add(-r.armBy()))
	}
	if len(r.upcoming) > 0 {
		wake = earlier(wake, r.upcoming[0].head.Add(-r.admitBy()))
	}
	return wake.Sub(now)
}

func (t *Term) renewal() time.Time { return t.committed.Add(t.Timing.Lease / 4) }

// Admission and arming each begin a little later than they may, and then reach
// as far as they may. That gathers a steady stream into a few commits and tasks.
func (t *Term) admitBy() time.Duration { return t.Timing.AdmitAhead * 5 / 6 }
func (t *Term) armBy() time.Duration   { return t.Timing.ArmAhead * 7 / 8 }
