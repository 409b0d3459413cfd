package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// letterDelay is how much earlier than its schedule version's start a letter may seem to
// have been written, since clocks differ.
const letterDelay = time.Minute

type scheduleVersionID struct {
	trigger    string
	generation int64
}

// evidence is the ground for saying that instants await admission.
type evidence int

const (
	noEvidence evidence = iota
	// upcomingEntry and stalledEntry: an entry names the first of them.
	upcomingEntry
	stalledEntry
	// unreadLetter: the dispatcher may not have heard of the schedule version. That holds
	// only if nothing accounts for any of its instants.
	unreadLetter
	// unreadLine: the lines were too long to read. That holds only for instants
	// after the last that something accounts for.
	unreadLine
)

// frontier is the first instant of a schedule version that admission has not reached.
type frontier struct {
	first time.Time
	evidence
}

// unadmitted is the instants from a schedule version's frontier up to now.
type unadmitted struct {
	evidence
	runs []accounted
}

// after returns the runs that stand, given the newest instant that is known to
// have been admitted. That is zero if none is.
func (u unadmitted) after(admitted time.Time) []accounted {
	switch {
	case admitted.IsZero() || u.evidence == upcomingEntry || u.evidence == stalledEntry:
		return u.runs
	case u.evidence == unreadLetter:
		return nil
	}
	runs := slices.Clone(u.runs)
	for i := range runs {
		runs[i].first = span.Later(runs[i].first, admitted.Add(time.Millisecond))
	}
	return runs
}

// readLines notes the entries of instants that are due. It takes at most limit rows.
func (a *Accounts) readLines(limit int) error {
	note := func(e *store.QueueEntry) {
		f := frontier{e.Instant, upcomingEntry}
		if e.Queue == store.Stalled {
			f.evidence = stalledEntry
		}
		if !e.Queue.HoldsFires() && allows(a.Trigger, e.Trigger) {
			a.frontiers[scheduleVersionID{e.Trigger, e.QueueVersion}] = f
		}
	}
	if a.Mail != nil {
		for _, e := range a.Mail.Added(a.Tenant.Name) {
			note(e)
		}
	}
	r := &store.CountingReader{Reader: a.snapshot, Limit: limit}
	err := store.Each(r, store.QueueEntries, table.Range{Prefix: table.Key{a.Tenant.Name, store.Stalled}}, note)
	if err == nil {
		err = store.Each(r, store.QueueEntries, table.Range{Prefix: table.Key{a.Tenant.Name, store.Upcoming}, Through: table.Key{a.Now}}, note)
	}
	if a.LinesCut = errors.Is(err, store.ErrTooManyRows); err != nil && !a.LinesCut {
		return err
	}
	return budget.Charge(r.Context(), len(a.frontiers)*entryBytes)
}

// findFrontiers gives each period's frontier. Only an instant that has passed
// and is not due yet takes a read, since readLines stops short of its entry.
func (a *Accounts) findFrontiers(periods []*period) ([]frontier, error) {
	found := make([]frontier, len(periods))
	var keys []table.Key
	var asked []int
	for i, p := range periods {
		if p.Paused || p.err != nil {
			continue
		}
		if found[i] = a.frontiers[scheduleVersionID{p.Trigger, p.Generation}]; found[i].evidence != noEvidence {
			continue
		}
		last, ok := p.lastOwned(a.Now)
		if !ok {
			continue
		}
		if p.instants.Due(last).After(a.Now) {
			entry := lifecycle.UpcomingEntry(p.Tenant, p.Trigger, p.Generation, p.instants, last)
			keys, asked = append(keys, store.QueueEntries.KeyOf(entry)), append(asked, i)
		}
		switch first, _ := p.firstOwned(p.Since); {
		case a.LinesCut:
			found[i] = frontier{first, unreadLine}
		case a.Mail == nil && p.Since.After(a.Lease.InboxFrom.Add(-letterDelay)):
			found[i] = frontier{first, unreadLetter}
		}
	}
	entries, err := store.QueueEntries.GetMany(a.meter, keys)
	for i, e := range entries {
		if e != nil {
			found[asked[i]] = frontier{e.Instant, upcomingEntry}
		}
	}
	return found, err
}

// findUnadmitted fills in what each period has yet to admit.
func (a *Accounts) findUnadmitted(periods []*period) error {
	frontiers, err := a.findFrontiers(periods)
	if err != nil {
		return err
	}
	var probes []*store.Fire
	for i, p := range periods {
		if frontiers[i].evidence != noEvidence {
			probes = append(probes, a.probe(p.Trigger, p.Generation, p.Since, p.Since))
		}
	}
	outlook, err := a.foresee(probes)
	if err != nil {
		return err
	}
	for i, p := range periods {
		if f := frontiers[i]; f.evidence != noEvidence {
			run := accounted{extent: extent{p.Trigger, f.first, p.end(a.Now).Truncate(time.Millisecond)}}
			p.unadmitted = unadmitted{f.evidence, run.divide(func(instant time.Time) outcome {
				due := p.instants.Due(instant)
				missed := a.Now.Sub(due) > a.Rules.Grace && !p.EndedBefore(due)
				return outcomeOf(outlook, a.probe(p.Trigger, p.Generation, instant, due), missed)
			})}
		}
	}
	return nil
}

// unadmittedAt returns the run that holds an instant which nothing else accounts for, or nil.
func (a *Accounts) unadmittedAt(p *period, instant time.Time) (*accounted, error) {
	if err := a.findUnadmitted([]*period{p}); err != nil {
		return nil, err
	}
	if p.unadmitted.evidence == unreadLetter {
		if heard, err := a.admittedFirst(p); heard || err != nil {
			return nil, err
		}
	}
	return holding(p.unadmitted.runs, instant), nil
}

// admittedFirst reports whether a schedule version's first instant has been admitted.
func (a *Accounts) admittedFirst(p *period) (bool, error) {
	first, _ := p.firstOwned(p.Since)
	f, fireErr := store.Fires.Get(a.meter, p.Tenant, first, p.Trigger, "")
	skip, skipErr := skipAt(a.meter, p.Tenant, p.Trigger, first)
	missed, backlogErr := a.backlogAt(p.Trigger, first)
	admitted := f != nil && f.Generation == p.Generation || skip != nil && p.recorded(skippedRun(skip)) || missed != nil && p.recorded(*missed)
	return admitted, cmp.Or(fireErr, skipErr, backlogErr)
}

// probe is the fire that an instant would become.
func (a *Accounts) probe(trigger string, generation int64, instant, due time.Time) *store.Fire {
	return lifecycle.ScheduledFire(fire.ID{Tenant: a.Tenant.Name, Trigger: trigger, Instant: instant}, generation, due, time.Time{})
}

func (a *Accounts) foresee(fires []*store.Fire) (lifecycle.Forecast, error) {
	return lifecycle.ReadForecast(a.snapshot, a.Pool, a.Tenant, fires)
}

// outcomeOf says whether an instant that is no fire yet still waits. A doomed
// one will be skipped if it was missed, and otherwise admitted and cancelled.
func outcomeOf(outlook lifecycle.Forecast, probe *store.Fire, missed bool) outcome {
	ending := fire.Cancelled
	if missed {
		// It was found due, so the end of its schedule version no longer takes it back.
		probe.Class, probe.QueueVersion, ending = fire.CatchUp, probe.QueueVersion+1, fire.Skipped
	}
	if reason := outlook.CancelReason(probe); reason != "" {
		return outcome{ending, reason}
	}
	return outcome{state: fire.Waiting}
}

// divide splits a run where the outcome of its instants changes. Instants with
// the same outcome follow each other, so halving finds the last of them.
func (run accounted) divide(at func(time.Time) outcome) (parts []accounted) {
	for !run.first.After(run.last) {
		if run.outcome = at(run.first); at(run.last) == run.outcome {
			return append(parts, run)
		}
		same, other := run.first, run.last
		for other.Sub(same) > time.Millisecond {
			if middle := same.Add(other.Sub(same) / 2).Truncate(time.Millisecond); at(middle) == run.outcome {
				same = middle
			} else {
				other = middle
			}
		}
		run.stored = 0
		part := run
		part.last, run.first = same, other
		parts = append(parts, part)
	}
	return parts
}
