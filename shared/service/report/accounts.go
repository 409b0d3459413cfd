package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// maxLineRows bounds the entries that one request reads to find frontiers.
	maxLineRows = 10_000
	// rangesPerRead is the page of the rows that hold a schedule or a range. They
	// are larger than fires, so a page of them counts for as much as one of fires.
	rangesPerRead = 200
	rangeCost     = store.PageRows / rangesPerRead
)

// Scope says whose instants Accounts covers, and holds what was read beforehand.
type Scope struct {
	Pool   *store.Pool
	Lease  *store.Lease
	Tenant *store.Tenant
	// Trigger, if set, is the only one that will be asked about.
	Trigger string
	// Window has both its ends.
	Window
	Rules lifecycle.Rules
	Now   time.Time
	// Mail is set if every inbox has been read to its end.
	Mail *Mail
}

// Accounts draws up the ledgers of one tenant's triggers from one snapshot. It
// must be asked about them in the order of their names.
type Accounts struct {
	Scope
	// LinesCut is set if more triggers await admission than could be looked up.
	LinesCut bool

	snapshot  table.Reader
	meter     *store.CountingReader
	frontiers map[scheduleVersionID]frontier

	scheduleVersions      stream[*period]
	fires, skips, backlog stream[accounted]
}

// outcome is what became of an instant.
type outcome struct {
	state  fire.State
	reason fire.Reason
}

// accounted is a fire, or a run of instants with one outcome.
type accounted struct {
	extent
	outcome
	// stored is a run's count as its row has it, if it has one.
	stored int64
	// generation is that of the schedule version which admitted it, or 0 if that is not known.
	generation int64
}

// OpenAccounts reads at most lineRows entries, to find where admission stands.
func OpenAccounts(r table.Reader, scope Scope, lineRows int) (*Accounts, error) {
	a := &Accounts{Scope: scope, snapshot: r, meter: &store.CountingReader{Reader: r}, frontiers: map[scheduleVersionID]frontier{}}
	ranges := table.Range{Prefix: table.Key{scope.Tenant.Name}, Limit: rangesPerRead}
	if scope.Trigger != "" {
		ranges.Through = table.Key{scope.Trigger}
	}
	fires := ranges
	fires.Limit = store.PageRows
	a.scheduleVersions = stream[*period]{span: ranges, read: a.readScheduleVersions, start: func(trigger string, t time.Time) (table.Key, error) {
		return table.Key{trigger, begunBy(t)}, nil
	}}
	a.fires = stream[accounted]{span: fires, read: a.readFires, start: startAtTime}
	a.skips = stream[accounted]{span: ranges, read: a.readSkips, start: a.startOfSkips}
	a.backlog = stream[accounted]{span: ranges, read: a.readBacklog, start: startAtTime}
	return a, a.readLines(lineRows)
}

// accounts reads no inbox, which has no bound while a dispatcher is away.
func (v tenantView) accounts(trigger string, w Window) (*Accounts, error) {
	lease, err := store.Leases.Get(v.r, v.Pool.Name)
	if err != nil {
		return nil, err
	}
	return OpenAccounts(v.r, Scope{
		Pool: v.Pool, Lease: cmp.Or(lease, &store.Lease{}), Tenant: v.Tenant, Trigger: trigger,
		Window: w.kept(v.rules, v.Now, v.rules.Retention), Rules: v.rules, Now: v.Now,
	}, maxLineRows)
}

// NextTrigger returns the first trigger after a name that has a history,
// deleted or not. It returns "" when none is left.
func (a *Accounts) NextTrigger(after string) (string, error) {
	return a.scheduleVersions.nextTrigger(after)
}

// backlogAt returns the part of the backlog that holds an instant, or nil.
func (a *Accounts) backlogAt(trigger string, instant time.Time) (*accounted, error) {
	runs, _, err := a.backlog.from(trigger, instant)
	return holding(runs, instant), err
}

func holding(runs []accounted, instant time.Time) *accounted {
	if i := slices.IndexFunc(runs, func(run accounted) bool { return run.holds(instant) }); i >= 0 {
		return &runs[i]
	}
	return nil
}

// chargeRanges adds what rows of ranges cost beyond their number.
func (a *Accounts) chargeRanges(rows int) { a.meter.Rows += (rangeCost - 1) * rows }

func (a *Accounts) readScheduleVersions(span table.Range) (page streamPage[*period], err error) {
	scheduleVersions, err := store.ScheduleVersions.Scan(a.meter, span)
	if err != nil {
		return page, err
	}
	a.chargeRanges(len(scheduleVersions))
	if page.items = periodsOf(scheduleVersions); len(scheduleVersions) == span.Limit {
		last := page.items[span.Limit-1]
		page.after, page.end = table.Key{last.Trigger, last.Generation}, last.bounds()
	}
	return page, a.findUnadmitted(page.items)
}

// readFires keeps the scheduled fires of the window. An instant's scheduled fire
// sorts before its others, so a page that reaches an instant is done with it.
func (a *Accounts) readFires(span table.Range) (page streamPage[accounted], err error) {
	keys, err := store.FiresByTrigger.Keys(a.meter, span)
	if err != nil {
		return page, err
	}
	var wanted []table.Key
	for i, key := range keys {
		id := fireIDOf(key)
		if id.Tag == "" && a.overlaps(id.Instant, id.Instant) {
			wanted = append(wanted, key)
		}
		if i == span.Limit-1 {
			page.after, page.end = table.Key{id.Trigger, id.Instant}, extent{id.Trigger, id.Instant, id.Instant}
		}
	}
	fires, err := store.Fires.GetMany(a.meter, wanted)
	if err != nil {
		return page, err
	}
	outlook, err := a.foresee(fires)
	if err != nil {
		return page, err
	}
	page.items = make([]accounted, 0, len(fires))
	for _, f := range fires {
		if f != nil && !outlook.InstantRemoved(f) {
			outlook.Apply(f)
			page.items = append(page.items, accounted{
				extent: extent{f.Trigger, f.Instant, f.Instant}, outcome: outcome{f.State, f.Reason}, generation: f.Generation,
			})
		}
	}
	return page, nil
}

// startOfSkips takes in a range that began by t and ends after it.
func (a *Accounts) startOfSkips(trigger string, t time.Time) (table.Key, error) {
	skip, err := skipAt(a.meter, a.Tenant.Name, trigger, t)
	if skip != nil {
		t = skip.Last
	}
	return table.Key{trigger, t}, err
}

func (a *Accounts) readSkips(span table.Range) (page streamPage[accounted], err error) {
	skips, err := store.SkippedRanges.Scan(a.meter, span)
	a.chargeRanges(len(skips))
	for i, s := range skips {
		run := skippedRun(s)
		if page.items = append(page.items, run); i == span.Limit-1 {
			page.after, page.end = table.Key{s.Trigger, s.Last}, run.extent
		}
	}
	return page, err
}

func skippedRun(s *store.SkippedRange) accounted {
	return accounted{extent{s.Trigger, s.First, s.Last}, outcome{fire.Skipped, s.Reason}, s.Count, s.Generation}
}

func (a *Accounts) readBacklog(span table.Range) (page streamPage[accounted], err error) {
	keys, err := store.BacklogByTrigger.Keys(a.meter, span)
	if err != nil {
		return page, err
	}
	if len(keys) == span.Limit {
		first, trigger := keys[span.Limit-1][1].(time.Time), keys[span.Limit-1][2].(string)
		page.after, page.end = table.Key{trigger, first}, extent{trigger: trigger, first: first}
	}
	ranges, err := store.Backlog.GetMany(a.meter, keys)
	if err != nil {
		return page, err
	}
	a.chargeRanges(2 * len(ranges)) // it takes more reads, too
	ranges = slices.DeleteFunc(ranges, func(b *store.MissedRange) bool { return b == nil })
	probes := make([]*store.Fire, len(ranges))
	for i, b := range ranges {
		probes[i] = a.probe(b.Trigger, b.Generation, b.First, b.First)
	}
	outlook, err := a.foresee(probes)
	if err != nil {
		return page, err
	}
	for _, b := range ranges {
		instants, err := b.Instants()
		run := accounted{extent: extent{b.Trigger, b.First, b.Last}, stored: b.Count, generation: b.Generation}
		parts := run.divide(func(instant time.Time) outcome {
			if err != nil {
				return outcome{fire.Skipped, fire.Unreadable}
			}
			return outcomeOf(outlook, a.probe(b.Trigger, b.Generation, instant, instants.Due(instant)), true)
		})
		slices.Reverse(parts)
		page.items = append(page.items, parts...)
	}
	return page, nil
}
