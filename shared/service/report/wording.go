package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// conclude completes an explanation. The predicate follows the time in its summary.
func (q *inquiry) conclude(finding wire.Finding, reason fire.Reason, predicate string) {
	a := &q.answer
	var asides []string
	if c := a.DaylightSaving; c != nil && c.Kind == string(schedule.ShiftGap) {
		asides = append(asides, "moved here from "+c.WallTime+", which daylight saving skipped")
	} else if c != nil {
		asides = append(asides, "the first of the two times that daylight saving showed "+c.WallTime)
	}
	if a.Smear > 0 {
		asides = append(asides, fmt.Sprintf("smeared by %s to %s", a.Smear, stamp(a.Due)))
	}
	subject := stamp(cmp.Or(a.Instant, a.At))
	if len(asides) > 0 {
		subject += " (" + strings.Join(asides, "; ") + ")"
	}
	a.Finding, a.Reason, a.Summary = finding, reason, subject+" "+predicate+"."
}

// told is the predicate for a fire or a skipped range.
func (q *inquiry) told(d *wire.Fire) string {
	because := ": " + meaning(d.Reason)
	if q.answer.Change != nil {
		because = ", because " + changed(q.answer.Change)
	}
	missed := ""
	if d.Class == fire.CatchUp {
		missed = "was missed and, as a catch-up, "
	}
	switch {
	case d.Count > 1:
		return fmt.Sprintf("was skipped, with all %d instants from %s to %s%s", d.Count, stamp(d.Instant), stamp(d.Through), because)
	case d.State == fire.Succeeded:
		return fmt.Sprintf("%sstarted %s late and succeeded on attempt %d%s", missed, q.answer.Lateness, d.AttemptCount, lastAnswer(d))
	case d.State == fire.Running:
		return fmt.Sprintf("%sis running attempt %d, since %s", missed, d.AttemptCount, stamp(d.Started))
	case d.State == fire.Failed && d.AttemptCount > 0:
		return fmt.Sprintf("%sfailed on attempt %d%s%s", missed, d.AttemptCount, lastAnswer(d), because)
	case d.State == fire.Failed:
		return missed + "failed before any attempt" + because
	case d.State != fire.Waiting:
		return missed + "was " + string(d.State) + because
	case !d.RetryAt.IsZero():
		return fmt.Sprintf("%sfailed attempt %d%s, and is backing off until %s", missed, d.AttemptCount, lastAnswer(d), stamp(d.RetryAt))
	case q.answer.Change != nil:
		return missed + "is waiting" + because
	default:
		return missed + "is waiting" + q.waitsFor(d.Reason)
	}
}

// waitsFor puts a fault of the pool before any limit, since lifting one would not help.
func (q *inquiry) waitsFor(reason fire.Reason) string {
	switch {
	case q.fault == "" || reason == fire.NotDue:
		return ": " + meaning(reason)
	case q.fault == store.NoDispatcher:
		return ": no dispatcher is running pool " + q.Pool.Name
	default:
		return ": pool " + q.Pool.Name + " is unhealthy, since " + q.fault.Meaning()
	}
}

func (q *inquiry) expired() string {
	return "is older than the " + span.Duration(q.rules.Retention).String() + " of history that is kept"
}

func (q *inquiry) neighbours() string {
	switch a := q.answer; {
	case !a.Previous.IsZero() && !a.Next.IsZero():
		return "; it lies between the instants " + stamp(a.Previous) + " and " + stamp(a.Next)
	case !a.Previous.IsZero():
		return "; the instant before it is " + stamp(a.Previous)
	case !a.Next.IsZero():
		return "; the instant after it is " + stamp(a.Next)
	}
	return ""
}

func lastAnswer(d *wire.Fire) string {
	var text string
	if d.Status != 0 {
		text = fmt.Sprintf(" with status %d", d.Status)
	}
	if n := len(d.Attempts); n > 0 && d.Attempts[n-1].Error != "" {
		text += " (" + d.Attempts[n-1].Error + ")"
	}
	return text
}

func changed(c *wire.Revision) string {
	text := fmt.Sprintf("%s %s the trigger at %s", cmp.Or(c.Actor, "someone"), c.Action, stamp(c.At))
	if c.Action == string(store.Created) || c.Why == "" {
		return text
	}
	return fmt.Sprintf("%s (%q)", text, c.Why)
}

// pausedBy words the change that paused a trigger, which may be too long ago to find.
func pausedBy(c *wire.Revision) string {
	switch {
	case c == nil:
		return meaning(fire.Paused)
	case c.Action == string(store.Created):
		return fmt.Sprintf("%s created the trigger as paused at %s", cmp.Or(c.Actor, "someone"), stamp(c.At))
	default:
		return changed(c)
	}
}

// boundPassed is the predicate for a time outside a schedule's start and end, or "".
func boundPassed(s schedule.Spec, t time.Time) string {
	switch {
	case t.Before(s.StartAt):
		return "is before the schedule's start_at, " + stamp(s.StartAt)
	case !s.EndAt.IsZero() && !t.Before(s.EndAt):
		return "is at or after the schedule's end_at, " + stamp(s.EndAt)
	default:
		return ""
	}
}

// meaning is a reason's sentence as the end of another.
func meaning(reason fire.Reason) string {
	text := strings.TrimSuffix(cmp.Or(fire.Meanings[reason], "No reason was recorded."), ".")
	if strings.HasPrefix(text, "Fairlane") {
		return text
	}
	return strings.ToLower(text[:1]) + text[1:]
}

func tense(t, now time.Time, past, future string) string {
	if t.After(now) {
		return future
	}
	return past
}

func stamp(t time.Time) string { return t.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano) }

// rounded keeps three significant digits, or whole seconds, since people read these.
func rounded(d time.Duration) span.Duration {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return span.Duration(d.Round(unit))
}
