package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Explain says what happened to a trigger at a time, and why. The time may be
// an instant, its second or minute, a time within its smear, or a wall time that
// the clocks moved. A zero time asks about the last instant that has passed.
func (s Service) Explain(ctx context.Context, tenant, trigger string, at time.Time) (wire.Explanation, error) {
	if err := fire.CheckName("trigger", trigger); err != nil {
		return wire.Explanation{}, err
	}
	if table.CheckTime(at) != nil {
		return wire.Explanation{}, invalid.Field("at", "must be in the years 1 to 9999")
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.Explanation, error) {
		q := &inquiry{tenantView: v, answer: wire.Explanation{Trigger: trigger}}
		err := q.readPeriods(at)
		if err == nil {
			err = q.run()
		}
		return q.answer, err
	})
}

// inquiry works out one explanation.
type inquiry struct {
	tenantView
	// periods follow each other around the time asked about, and latest up to
	// now. Both are newest first.
	periods, latest timeline
	answer          wire.Explanation
}

func (q *inquiry) run() error {
	t := q.resolve()
	scheduled, err := q.readFires(t)
	if err != nil {
		return err
	}
	owner := q.periods.owner(t)
	switch {
	case scheduled != nil:
		return q.explainFire(scheduled)
	case owner >= 0 && q.periods[owner].names(t):
		return q.explainInstant(owner, t)
	case t.Before(Horizon(q.rules, q.Now)):
		q.conclude(wire.FoundExpired, "", q.expired())
	case owner >= 0:
		q.explainUnscheduled(owner, t)
	default:
		q.explainAbsence(t)
	}
	return nil
}

// resolve returns the instant that the time asked about stands for, or else that
// time. People copy times to the second, and name them by the minute.
func (q *inquiry) resolve() time.Time {
	at := q.answer.At
	owner := q.periods.owner(at)
	if owner >= 0 {
		p := q.periods[owner]
		if shift, ok := p.instants.Shift(at); ok && (shift.Instant.Equal(at) || !p.names(at)) {
			q.answer.DaylightSaving = &wire.ClockChange{Kind: string(shift.Kind), WallTime: shift.Wall}
			return shift.Instant
		}
	}
	next, nextOf := q.periods.firstInstant(at)
	last, lastOf := q.periods.lastInstant(at)
	minute := at.Truncate(time.Minute)
	inMinute := func(t time.Time) bool { return t.Truncate(time.Minute).Equal(minute) }
	switch {
	case nextOf != nil && (next.Equal(at) || next.Truncate(time.Second).Equal(at)):
		return next
	case lastOf != nil && !at.Truncate(time.Second).After(lastOf.instants.Due(last)):
		return last
	case lastOf != nil && lastOf.Paused && inMinute(last) && owner >= 0 && q.periods[owner].Paused:
		return last
	case nextOf == nil || !inMinute(next):
	case nextOf.Paused, at.Equal(minute) && !slices.ContainsFunc(q.periods, func(p *period) bool { return p.names(at) }):
		return next
	}
	return at
}

// readFires returns the scheduled fire at an instant, and notes any others.
func (q *inquiry) readFires(t time.Time) (scheduled *store.Fire, err error) {
	fires, err := store.Fires.Scan(q.r, table.Range{Prefix: table.Key{q.name, t, q.answer.Trigger}, Limit: paging.DefaultLimit})
	if err != nil {
		return nil, err
	}
	fires, err = q.visible(fires)
	for _, f := range fires {
		if f.Tag == "" {
			scheduled = f
		} else {
			q.answer.Others = append(q.answer.Others, q.describe(f))
		}
	}
	return scheduled, err
}

func (q *inquiry) setInstant(instant, due time.Time) {
	q.answer.Instant, q.answer.Due, q.answer.Smear = instant, due, span.Duration(due.Sub(instant))
}

func (q *inquiry) explainFire(f *store.Fire) error {
	d, err := q.withAttempts(f)
	q.answer.Fire = &d
	q.setInstant(f.Instant, f.Due)
	if len(d.Attempts) > 0 && d.Attempts[0].Number == 1 {
		q.answer.Lateness = rounded(max(d.Attempts[0].Started.Sub(f.Due), 0))
	}
	admitter := slices.IndexFunc(q.periods, func(p *period) bool { return p.Generation == f.Generation })
	switch {
	case f.State == fire.Waiting && f.Reason == fire.Paused && q.latest[0].Paused:
		q.answer.Change = q.latest.pause(0)
	case f.State == fire.Cancelled && admitter >= 0:
		q.answer.Change = q.periods.ending(admitter, f.Reason)
	}
	q.conclude(wire.Finding(f.State), d.Reason, q.told(&d))
	return err
}

// explainInstant covers an instant that has no fire.
func (q *inquiry) explainInstant(owner int, t time.Time) error {
	p := q.periods[owner]
	q.setInstant(t, p.instants.Due(t))
	switch {
	case p.Paused:
		q.answer.Change = q.periods.pause(owner)
		q.conclude(wire.FoundPaused, fire.Paused, tense(t, q.Now, "did not", "will not")+" run, because "+pausedBy(q.answer.Change))
		return nil
	case t.After(q.Now):
		q.conclude(wire.FoundUpcoming, fire.NotDue, "is still to come")
		return nil
	}
	skip, err := skipAt(q.r, q.name, p.Trigger, t)
	switch {
	case err != nil:
		return err
	case skip == nil:
		return q.explainPending(owner, t)
	}
	d := describeSkip(skip)
	q.answer.Fire = &d
	q.explainEnd(owner, &d)
	return nil
}

func (q *inquiry) explainEnd(owner int, d *wire.Fire) {
	q.answer.Change = q.periods.ending(owner, d.Reason)
	q.conclude(wire.Finding(d.State), d.Reason, q.told(d))
}

// explainPending covers an instant that should be in the backlog, or await admission.
func (q *inquiry) explainPending(owner int, t time.Time) error {
	p := q.periods[owner]
	a, err := q.accounts(p.Trigger, Window{})
	if err != nil {
		return err
	}
	run, err := a.backlogAt(p.Trigger, t)
	inBacklog := run != nil
	if !inBacklog && err == nil {
		run, err = a.unadmittedAt(p, t)
	}
	switch {
	case err != nil:
		return err
	case run == nil && t.Before(Horizon(q.rules, q.Now)):
		q.conclude(wire.FoundExpired, "", q.expired())
	case run == nil:
		q.conclude(wire.FoundMissing, "", "was due, but nothing accounts for it, which is a fault: run fairlane verify")
	case run.state != fire.Waiting:
		q.explainEnd(owner, &wire.Fire{State: run.state, Reason: run.reason})
	case inBacklog:
		q.wait("was missed, and waits in the backlog to be caught up", q.holdOn(fire.CatchUpQueue))
	case q.answer.Due.After(q.Now):
		q.wait("is waiting", fire.NotDue)
	case p.unadmitted.evidence == stalledEntry && !q.latest[0].Paused:
		q.wait("has not been admitted yet", fire.WaitingLimit)
	default:
		q.wait("has not been admitted yet", q.holdOn(fire.ScheduledQueue))
	}
	return nil
}

// holdOn is what would hold a fire of the trigger in a queue. It notes a pause.
func (q *inquiry) holdOn(queue fire.RunQueue) fire.Reason {
	if q.latest[0].Paused {
		q.answer.Change = q.latest.pause(0)
		return fire.Paused
	}
	_, reason := q.Why(queue)
	return reason
}

func (q *inquiry) wait(how string, reason fire.Reason) {
	q.conclude(wire.Finding(fire.Waiting), reason, how+q.waitsFor(reason))
}

// explainUnscheduled covers a time that the schedule of the day did not name.
func (q *inquiry) explainUnscheduled(owner int, t time.Time) {
	p := q.periods[owner]
	if previous, ok := p.lastOwned(t); ok {
		q.answer.Previous = previous
	}
	if next, ok := p.firstOwned(t); ok {
		q.answer.Next = next
	}
	bound, aside := boundPassed(p.Schedule, t), ""
	if bound != "" {
		aside = ", and it " + bound
	}
	for i := owner + 1; i < len(q.periods); i++ {
		if q.periods[i].namesAsShown(t) {
			q.answer.Change = q.periods.end(i)
			q.conclude(wire.FoundEdited, fire.Edited, "was on an earlier schedule only: "+changed(q.answer.Change)+aside)
			return
		}
	}
	for i := owner - 1; i >= 0; i-- {
		if q.periods[i].namesAsShown(t) {
			q.answer.Change = q.periods.beginning(i)
			q.conclude(wire.FoundEdited, "", "had passed before the schedule named it: "+changed(q.answer.Change))
			return
		}
	}
	predicate := cmp.Or(bound, "is not a time that the schedule names") + q.neighbours()
	if p.Paused {
		q.answer.Change = q.periods.pause(owner)
		predicate += "; also, " + pausedBy(q.answer.Change)
	}
	q.conclude(wire.FoundNotScheduled, "", predicate)
}

// explainAbsence covers a time at which no trigger had the name.
func (q *inquiry) explainAbsence(t time.Time) {
	if before := slices.IndexFunc(q.periods, func(p *period) bool { return p.EndedBefore(t) }); before >= 0 {
		q.answer.Change = q.periods.end(before)
		q.conclude(wire.FoundDeleted, fire.Deleted, "has no fire, because "+changed(q.answer.Change))
		return
	}
	q.answer.Change = q.periods.beginning(len(q.periods) - 1)
	q.conclude(wire.FoundNotCreated, "", "had passed before "+changed(q.answer.Change)+"; a backfill can run it")
}
