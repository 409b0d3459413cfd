package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// clockSkew is how much earlier than a schedule version's start its inbox message may be dated.
const clockSkew = time.Minute

type versionID struct {
	trigger    string
	generation int64
}

// evidence is why an instant that has passed but has no row is taken to await admission, and not to be lost.
type evidence int

const (
	noEvidence evidence = iota
	// upcomingEntry and stalledEntry: an entry in that queue names the first such instant.
	upcomingEntry
	stalledEntry
	// unreadMessage: the version is so new that its entry may still be in the inbox.
	// That is disproved if any of its instants has been admitted.
	unreadMessage
	// unreadQueue: the queues were too long to read. That excuses only the instants
	// after the last admitted one.
	unreadQueue
)

// unadmitted is the instants of a schedule version that have passed, but that
// admission has not reached. The first of them is the version's frontier.
type unadmitted struct {
	evidence
	first  time.Time
	ranges []outcomeRange
}

// after returns the ranges that the evidence still supports, given the newest
// instant that is known to have been admitted. That is zero if none is.
func (u unadmitted) after(admitted time.Time) []outcomeRange {
	switch {
	case admitted.IsZero() || u.evidence == upcomingEntry || u.evidence == stalledEntry:
		return u.ranges
	case u.evidence == unreadMessage:
		return nil
	}
	ranges := slices.Clone(u.ranges)
	for i := range ranges {
		ranges[i].first = span.Later(ranges[i].first, admitted.Add(time.Millisecond))
	}
	return ranges
}

// readFrontiers finds the frontiers that are stalled or already due, from at most limit queue entries.
func (lr *LedgerReader) readFrontiers(limit int) error {
	addFrontier := func(e *store.QueueEntry) {
		f := unadmitted{evidence: upcomingEntry, first: e.Instant}
		if e.Queue == store.Stalled {
			f.evidence = stalledEntry
		}
		if !e.Queue.HoldsFires() && matches(lr.Trigger, e.Trigger) {
			lr.frontiers[versionID{e.Trigger, e.QueueVersion}] = f
		}
	}
	if lr.Inbox != nil {
		for _, e := range lr.Inbox.addedEntries(lr.Tenant.Name) {
			addFrontier(e)
		}
	}
	r := &store.CountingReader{Reader: lr.snapshot, Limit: limit}
	err := store.Each(r, store.QueueEntries, table.Range{Prefix: table.Key{lr.Tenant.Name, store.Stalled}}, addFrontier)
	if err == nil {
		err = store.Each(r, store.QueueEntries, table.Range{Prefix: table.Key{lr.Tenant.Name, store.Upcoming}, Through: table.Key{lr.Now}}, addFrontier)
	}
	lr.QueuesTruncated = errors.Is(err, store.ErrTooManyRows)
	if err != nil && !lr.QueuesTruncated {
		return err
	}
	return charge(r, len(lr.frontiers), smallRowBytes)
}

// findFrontiers sets each version's frontier and evidence. It reads only for a smeared instant
// that has passed but is not due yet, whose entry lies beyond those that readFrontiers saw.
func (lr *LedgerReader) findFrontiers(versions []*compiledVersion) error {
	var keys []table.Key
	var asked []*compiledVersion
	for _, v := range versions {
		if v.Paused || v.err != nil {
			continue
		}
		if v.unadmitted = lr.frontiers[versionID{v.Trigger, v.Generation}]; v.unadmitted.evidence != noEvidence {
			continue
		}
		last, ok := v.lastInstant(lr.Now)
		if !ok {
			continue
		}
		if v.instants.Due(last).After(lr.Now) {
			entry := lifecycle.UpcomingEntry(v.Tenant, v.Trigger, v.Generation, v.instants, last)
			keys, asked = append(keys, store.QueueEntries.KeyOf(entry)), append(asked, v)
		}
		switch first, _ := v.firstInstant(v.Since); {
		case lr.QueuesTruncated:
			v.unadmitted = unadmitted{evidence: unreadQueue, first: first}
		case lr.Inbox == nil && v.Since.After(lr.Lease.InboxFrom.Add(-clockSkew)):
			v.unadmitted = unadmitted{evidence: unreadMessage, first: first}
		}
	}
	entries, err := store.QueueEntries.GetMany(lr.counting, keys)
	for i, e := range entries {
		if e != nil {
			asked[i].unadmitted = unadmitted{evidence: upcomingEntry, first: e.Instant}
		}
	}
	return err
}

// findUnadmitted sets the unadmitted field of each version.
func (lr *LedgerReader) findUnadmitted(versions []*compiledVersion) error {
	if err := lr.findFrontiers(versions); err != nil {
		return err
	}
	versions = slices.DeleteFunc(slices.Clone(versions), func(v *compiledVersion) bool { return v.unadmitted.evidence == noEvidence })
	var fires []*store.Fire
	for _, v := range versions {
		fires = append(fires, lr.fireFor(v.Trigger, v.Generation, v.Since, v.Since))
	}
	forecast, err := lr.readForecast(fires)
	if err != nil {
		return err
	}
	for _, v := range versions {
		passed := outcomeRange{extent: extent{v.Trigger, v.unadmitted.first, v.end(lr.Now).Truncate(time.Millisecond)}}
		v.unadmitted.ranges = passed.splitByOutcome(func(instant time.Time) outcome {
			due := v.instants.Due(instant)
			missed := lr.Now.Sub(due) > lr.Rules.Grace && !v.EndedBefore(due)
			return outcomeOf(forecast, lr.fireFor(v.Trigger, v.Generation, instant, due), missed)
		})
	}
	return nil
}

// unadmittedAt returns the unadmitted range that holds an instant, or nil. The
// caller has found no row for the instant.
func (lr *LedgerReader) unadmittedAt(v *compiledVersion, instant time.Time) (*outcomeRange, error) {
	if err := lr.findUnadmitted([]*compiledVersion{v}); err != nil {
		return nil, err
	}
	if v.unadmitted.evidence == unreadMessage {
		if admitted, err := lr.admittedFirst(v); admitted || err != nil {
			return nil, err
		}
	}
	return rangeAt(v.unadmitted.ranges, instant), nil
}

// admittedFirst reports whether a schedule version's first instant has been admitted.
func (lr *LedgerReader) admittedFirst(v *compiledVersion) (bool, error) {
	first, _ := v.firstInstant(v.Since)
	f, fireErr := store.Fires.Get(lr.counting, v.Tenant, first, v.Trigger, "")
	skipped, skippedErr := skippedRangeAt(lr.counting, v.Tenant, v.Trigger, first)
	missed, backlogErr := lr.backlogAt(v.Trigger, first)
	admitted := f != nil && f.Generation == v.Generation || skipped != nil && v.ownsRange(outcomeOfSkipped(skipped)) || missed != nil && v.ownsRange(*missed)
	return admitted, cmp.Or(fireErr, skippedErr, backlogErr)
}

// fireFor is the fire that an instant would become. It is made only to ask a forecast about, and never stored.
func (lr *LedgerReader) fireFor(trigger string, generation int64, instant, due time.Time) *store.Fire {
	return lifecycle.ScheduledFire(fire.ID{Tenant: lr.Tenant.Name, Trigger: trigger, Instant: instant}, generation, due, time.Time{})
}

func (lr *LedgerReader) readForecast(fires []*store.Fire) (lifecycle.Forecast, error) {
	return lifecycle.ReadForecast(lr.snapshot, lr.Pool, lr.Tenant, fires)
}

// outcomeOf is the outcome of an instant that is not a fire yet. It waits, unless a change means that
// it must be cancelled. Then a missed one will be skipped, and any other admitted and cancelled.
func outcomeOf(forecast lifecycle.Forecast, f *store.Fire, missed bool) outcome {
	ending := fire.Cancelled
	if missed {
		// A missed instant was due before its version ended, so that end must not cancel it.
		f.Class, f.QueueVersion, ending = fire.CatchUp, f.QueueVersion+1, fire.Skipped
	}
	if reason := forecast.CancelReason(f); reason != "" {
		return outcome{ending, reason}
	}
	return outcome{state: fire.Waiting}
}

// splitByOutcome splits a range wherever the outcome of its instants changes. Instants
// with the same outcome are consecutive, so a binary search finds each boundary.
func (o outcomeRange) splitByOutcome(at func(time.Time) outcome) (parts []outcomeRange) {
	for !o.first.After(o.last) {
		if o.outcome = at(o.first); at(o.last) == o.outcome {
			return append(parts, o)
		}
		same, other := o.first, o.last
		for other.Sub(same) > time.Millisecond {
			if middle := same.Add(other.Sub(same) / 2).Truncate(time.Millisecond); at(middle) == o.outcome {
				same = middle
			} else {
				other = middle
			}
		}
		o.storedCount = 0
		part := o
		part.last, o.first = same, other
		parts = append(parts, part)
	}
	return parts
}
