package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Explain says what happened to a trigger at a time, and why. The time may be
// an instant, a time within its smear, or a wall time that the clocks moved. A
// zero time asks about the last instant that has passed.
func (s Service) Explain(ctx context.Context, tenant, trigger string, at time.Time) (wire.Explanation, error) {
	if err := fire.CheckName("trigger", trigger); err != nil {
		return wire.Explanation{}, err
	}
	if table.CheckTime(at) != nil {
		return wire.Explanation{}, invalid.Field("at", "must be in the years 1 to 9999")
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.Explanation, error) {
		accounts, err := v.accounts()
		if err != nil {
			return wire.Explanation{}, err
		}
		periods, err := accounts.periods(trigger)
		if err != nil {
			return wire.Explanation{}, err
		}
		q := &inquiry{tenantView: v, accounts: accounts, periods: periods}
		q.answer = wire.Explanation{Trigger: trigger, At: cmp.Or(at, q.lastInstant()).UTC().Truncate(time.Millisecond)}
		err = q.run()
		return q.answer, err
	})
}

// inquiry works out one explanation.
type inquiry struct {
	tenantView
	accounts *Accounts
	periods  []period // newest first
	answer   wire.Explanation
}

func (q *inquiry) lastInstant() time.Time {
	for _, p := range q.periods {
		if last, ok := p.instants.Last(p.end(q.now)); ok && p.owns(last) {
			return last
		}
	}
	if len(q.periods) > 0 { // none has passed, so the first is what there is to explain
		if next, ok := q.periods[0].instants.Next(q.now); ok {
			return next
		}
	}
	return q.now
}

// owner is the index of the stint that a time belongs to, or -1.
func (q *inquiry) owner(t time.Time) int {
	return slices.IndexFunc(q.periods, func(p period) bool { return p.owns(t) })
}

func (q *inquiry) run() error {
	t := q.resolve()
	scheduled, err := q.readFires(t)
	if err != nil {
		return err
	}
	owner := q.owner(t)
	switch {
	case scheduled != nil:
		return q.explainFire(scheduled)
	case owner >= 0 && q.periods[owner].names(t):
		return q.explainInstant(owner, t)
	case t.Before(Horizon(q.rules, q.now)):
		q.conclude(wire.FoundExpired, "", q.expired())
	case owner >= 0:
		q.explainUnscheduled(owner, t)
	default:
		q.explainAbsence(t)
	}
	return nil
}

// resolve returns the instant that the time asked about stands for, or else that time.
func (q *inquiry) resolve() time.Time {
	at := q.answer.At
	owner := q.owner(at)
	if owner < 0 {
		return at
	}
	p := q.periods[owner]
	if shift, ok := p.instants.Shift(at); ok && (shift.Instant.Equal(at) || !p.names(at)) {
		q.answer.DaylightSaving = &wire.ClockChange{Kind: string(shift.Kind), WallTime: shift.Wall}
		return shift.Instant
	}
	// People copy a due time to the second.
	if last, ok := p.instants.Last(at); ok && p.owns(last) && !at.Truncate(time.Second).After(p.instants.Due(last)) {
		return last
	}
	return at
}

// readFires returns the scheduled fire at an instant, and notes any others.
func (q *inquiry) readFires(t time.Time) (scheduled *store.Fire, err error) {
	fires, err := store.Fires.Scan(q.r, table.Range{Prefix: table.Key{q.name, t, q.answer.Trigger}, Limit: defaultLimit})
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
	admitter := slices.IndexFunc(q.periods, func(p period) bool { return p.Generation == f.Generation })
	switch {
	case f.State == fire.Waiting && f.Reason == fire.Paused && q.periods[0].Paused:
		q.answer.Change = q.pause(0)
	case f.State == fire.Cancelled && admitter >= 0:
		q.answer.Change = q.ending(admitter, f.Reason)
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
		q.answer.Change = q.pause(owner)
		q.conclude(wire.FoundPaused, fire.Paused, tense(t, q.now, "did not", "will not")+" run, because "+changed(q.answer.Change))
		return nil
	case t.After(q.now):
		q.conclude(wire.FoundUpcoming, fire.NotDue, "is still to come")
		return nil
	}
	skip, err := q.skipAt(p.Trigger, t)
	if err != nil {
		return err
	}
	frontier, err := q.accounts.frontier(p)
	switch {
	case err != nil:
		return err
	case skip != nil:
		d := describeSkip(skip)
		q.answer.Fire, q.answer.Change = &d, q.ending(owner, skip.Reason)
		q.conclude(wire.Finding(fire.Skipped), skip.Reason, q.told(&d))
	case slices.ContainsFunc(q.accounts.backlog[p.Trigger], func(b *store.Arrears) bool { return !t.Before(b.First) && !t.After(b.Last) }):
		reason := q.unadmittedReason(fair.CatchUpQueue)
		if q.periods[0].Paused {
			reason, q.answer.Change = fire.Paused, q.pause(0)
		}
		q.wait("was missed, and waits in the backlog to be caught up", reason)
	case !frontier.IsZero() && !t.Before(frontier) && q.answer.Due.After(q.now):
		q.wait("is waiting", fire.NotDue)
	case !frontier.IsZero() && !t.Before(frontier):
		q.wait("has not been admitted yet", q.unadmittedReason(fair.Scheduled))
	case t.Before(Horizon(q.rules, q.now)):
		q.conclude(wire.FoundExpired, "", q.expired())
	default:
		q.conclude(wire.FoundMissing, "", "was due, but nothing accounts for it, which is a fault: run fairlane verify")
	}
	return nil
}

func (q *inquiry) unadmittedReason(queue fair.Queue) fire.Reason {
	if q.atWaitingLimit(queue.Lane()) {
		return fire.WaitingLimit
	}
	_, reason := q.why(queue)
	return reason
}

func (q *inquiry) wait(how string, reason fire.Reason) {
	q.conclude(wire.Finding(fire.Waiting), reason, how+q.waitsFor(reason))
}

// explainUnscheduled covers a time that the schedule of the day did not name.
func (q *inquiry) explainUnscheduled(owner int, t time.Time) {
	p := q.periods[owner]
	if previous, ok := p.instants.Last(t); ok && p.owns(previous) {
		q.answer.Previous = previous
	}
	if next, ok := p.instants.Next(t); ok && p.owns(next) {
		q.answer.Next = next
	}
	for i := owner + 1; i < len(q.periods); i++ {
		if q.periods[i].names(t) {
			q.answer.Change = beginning(q.periods[i-1])
			q.conclude(wire.FoundEdited, fire.Edited, "was on an earlier schedule only: "+changed(q.answer.Change))
			return
		}
	}
	for i := owner - 1; i >= 0; i-- {
		if q.periods[i].names(t) {
			q.answer.Change = beginning(q.periods[i])
			q.conclude(wire.FoundEdited, "", "had passed before the schedule named it: "+changed(q.answer.Change))
			return
		}
	}
	q.conclude(wire.FoundNotScheduled, "", "is not a time that the schedule names"+q.neighbours())
}

// explainAbsence covers a time at which no trigger had the name.
func (q *inquiry) explainAbsence(t time.Time) {
	if before := slices.IndexFunc(q.periods, func(p period) bool { return p.EndedBefore(t) }); before >= 0 {
		if q.answer.Change = q.ending(before, fire.Deleted); q.answer.Change != nil {
			q.conclude(wire.FoundDeleted, fire.Deleted, "has no fire, because "+changed(q.answer.Change))
			return
		}
	}
	q.answer.Change = beginning(q.periods[len(q.periods)-1])
	q.conclude(wire.FoundNotCreated, "", "had passed before "+changed(q.answer.Change)+"; a backfill can run it")
}

func beginning(p period) *wire.Revision {
	return &wire.Revision{Action: string(p.Cause), At: p.Since, Actor: p.Actor, Why: p.Why}
}

// pause finds the change that a paused stint is paused by. Edits may lie between.
func (q *inquiry) pause(i int) *wire.Revision {
	for q.periods[i].Cause == store.Edited && i+1 < len(q.periods) {
		i++
	}
	return beginning(q.periods[i])
}

// ending finds the first change from stint i on that ended a stint for the reason given.
func (q *inquiry) ending(i int, reason fire.Reason) *wire.Revision {
	for ; i >= 0; i-- {
		switch p := q.periods[i]; {
		case p.Until.IsZero() || p.Ending != reason:
		case reason == fire.Deleted || i == 0:
			return &wire.Revision{Action: string(reason), At: p.Until, Actor: p.EndedBy}
		default:
			return beginning(q.periods[i-1])
		}
	}
	return nil
}
