package report

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

type stintID struct {
	trigger    string
	generation int64
}

// Accounts draws up the ledgers of one tenant's triggers from one snapshot. It
// holds the two kinds of instant that are not fires yet: those that admission
// has not reached, and those in the backlog.
type Accounts struct {
	r       table.Reader
	tenant  string
	now     time.Time
	pending map[stintID]time.Time
	backlog map[string][]*store.Arrears
}

// OpenAccounts takes the unread mail from the same snapshot.
func OpenAccounts(r table.Reader, tenant string, mail Mail, now time.Time) (*Accounts, error) {
	a := &Accounts{r: r, tenant: tenant, now: now, pending: map[stintID]time.Time{}, backlog: map[string][]*store.Arrears{}}
	note := func(e *store.Entry) {
		if !e.Line.HoldsFires() {
			a.pending[stintID{e.Trigger, e.Ticket}] = e.Instant
		}
	}
	for _, e := range mail.Added(tenant) {
		note(e)
	}
	overdue := table.Range{Prefix: table.Key{tenant, store.Upcoming}, Through: table.Key{now}}
	return a, cmp.Or(
		store.Each(r, store.Lines, overdue, note),
		store.Each(r, store.Lines, table.Range{Prefix: table.Key{tenant, store.Stalled}}, note),
		store.Each(r, store.Backlog, table.Range{Prefix: table.Key{tenant}}, func(b *store.Arrears) {
			a.backlog[b.Trigger] = append(a.backlog[b.Trigger], b)
		}))
}

func (v tenantView) accounts() (*Accounts, error) {
	mail, err := ReadMail(v.r, v.name)
	if err != nil {
		return nil, err
	}
	return OpenAccounts(v.r, v.name, mail, v.now)
}

// NextTrigger returns the first trigger after a name that has a history,
// deleted or not. It returns "" when none is left.
func (a *Accounts) NextTrigger(after string) (string, error) {
	stints, err := store.Stints.Scan(a.r, table.Range{Prefix: table.Key{a.tenant}, After: table.Key{after}, Limit: 1})
	if len(stints) == 0 {
		return "", err
	}
	return stints[0].Trigger, err
}

// period is a stint with its schedule compiled.
type period struct {
	*store.Stint
	instants *schedule.Schedule
}

func (p period) owns(t time.Time) bool { return t.After(p.Since) && !p.EndedBefore(t) }

func (p period) names(t time.Time) bool { return p.instants.Count(t, t) == 1 }

// end is the last time that the stint owns, up to limit.
func (p period) end(limit time.Time) time.Time { return earlier(cmp.Or(p.Until, limit), limit) }

// ScheduleError says that a stored schedule no longer compiles.
type ScheduleError struct{ error }

// periods lists a trigger's stints, newest first.
func (a *Accounts) periods(trigger string) (periods []period, err error) {
	err = store.Pages(a.r, store.Stints, table.Range{Prefix: table.Key{a.tenant, trigger}}, func(stints []*store.Stint) error {
		for _, s := range stints {
			instants, err := s.Instants()
			if err != nil {
				return ScheduleError{fmt.Errorf("the stored schedule of trigger %s cannot be read: %v", trigger, err)}
			}
			periods = append(periods, period{s, instants})
		}
		return nil
	})
	if err == nil && len(periods) == 0 {
		err = refuse.NotFound("trigger", trigger)
	}
	return periods, err
}

// frontier is the first instant of a stint that admission has not reached, or
// zero if it has reached all that have passed.
func (a *Accounts) frontier(p period) (time.Time, error) {
	if first, ok := a.pending[stintID{p.Trigger, p.Generation}]; ok {
		return first, nil
	}
	// Only the last instant can have passed without being due.
	last, ok := p.instants.Last(p.end(a.now))
	if !ok || !p.instants.Due(last).After(a.now) {
		return time.Time{}, nil
	}
	key := store.Lines.KeyOf(lifecycle.UpcomingEntry(a.tenant, p.Trigger, p.Generation, p.instants, last))
	if entry, err := store.Lines.Get(a.r, key...); entry == nil {
		return time.Time{}, err
	}
	return last, nil
}
