package report

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// maxQueueEntries bounds the entries that one request reads to find how far admission has come.
	maxQueueEntries = 10_000
	// Rows that hold a schedule or a range are larger than fires. So fewer are read at
	// once, and each counts as rangeRowWeight rows towards a ledger's bound.
	rangesPerRead  = 200
	rangeRowWeight = store.PageRows / rangesPerRead
)

// LedgerScope says whose instants a LedgerReader covers, and holds the rows that the caller has already read.
type LedgerScope struct {
	Pool   *store.Pool
	Lease  *store.Lease
	Tenant *store.Tenant
	// Trigger, if set, is the only one that will be asked about.
	Trigger string
	// Window must have both its ends set.
	Window
	Rules lifecycle.Rules
	Now   time.Time
	// Inbox is nil unless every inbox has been read to its end.
	Inbox *UnreadInbox
}

// LedgerReader builds the ledgers of one tenant's triggers from one snapshot. It
// must be asked about them in the order of their names.
type LedgerReader struct {
	LedgerScope
	// QueuesTruncated is set if more triggers await admission than could be looked up.
	QueuesTruncated bool

	snapshot  table.Reader
	counting  *store.CountingReader
	frontiers map[versionID]unadmitted

	versions                scanner[*compiledVersion]
	fires, skipped, backlog scanner[outcomeRange]
}

// outcome is what became of an instant.
type outcome struct {
	state  fire.State
	reason fire.Reason
}

// outcomeRange is consecutive instants with one outcome. A fire is a range of one.
type outcomeRange struct {
	extent
	outcome
	// storedCount is the number of instants according to the range's row, or 0 if it has no row of its own.
	storedCount int64
	// generation is that of the schedule version which admitted it, or 0 if that is not known.
	generation int64
}

// NewLedgerReader reads up to maxEntries queue entries, to find how far admission has come.
func NewLedgerReader(r table.Reader, scope LedgerScope, maxEntries int) (*LedgerReader, error) {
	lr := &LedgerReader{LedgerScope: scope, snapshot: r, counting: &store.CountingReader{Reader: r}, frontiers: map[versionID]unadmitted{}}
	ranges := table.Range{Prefix: table.Key{scope.Tenant.Name}, Limit: rangesPerRead}
	if scope.Trigger != "" {
		ranges.Through = table.Key{scope.Trigger}
	}
	fires := ranges
	fires.Limit = store.PageRows
	lr.versions = scanner[*compiledVersion]{keyRange: ranges, read: lr.readVersions, start: func(trigger string, t time.Time) (table.Key, error) {
		return table.Key{trigger, maxGenerationAt(t)}, nil
	}}
	lr.fires = scanner[outcomeRange]{keyRange: fires, read: lr.readFires, start: startAtTime}
	lr.skipped = scanner[outcomeRange]{keyRange: ranges, read: lr.readSkipped, start: lr.startOfSkipped}
	lr.backlog = scanner[outcomeRange]{keyRange: ranges, read: lr.readBacklog, start: startAtTime}
	return lr, lr.readFrontiers(maxEntries)
}

// ledgerReader does without the inbox, which grows without bound while no dispatcher runs.
func (v tenantView) ledgerReader(trigger string, w Window) (*LedgerReader, error) {
	return NewLedgerReader(v.r, LedgerScope{
		Pool: v.Pool, Lease: v.lease, Tenant: v.Tenant, Trigger: trigger,
		Window: w.clampToHistory(v.rules, v.Now, v.rules.Retention), Rules: v.rules, Now: v.Now,
	}, maxQueueEntries)
}

// ledgerReaderOfFires also charges for a page of fires.
func (v tenantView) ledgerReaderOfFires(trigger string, w Window) (*LedgerReader, error) {
	if err := charge(v.r, store.PageRows, firstAttemptBytes); err != nil {
		return nil, err
	}
	return v.ledgerReader(trigger, w)
}

// NextTrigger returns the first trigger after a name that has a history,
// deleted or not. It returns "" when none is left.
func (lr *LedgerReader) NextTrigger(after string) (string, error) {
	return lr.versions.nextTrigger(after)
}

// backlogAt returns the part of the backlog that holds an instant, or nil.
func (lr *LedgerReader) backlogAt(trigger string, instant time.Time) (*outcomeRange, error) {
	ranges, _, err := lr.backlog.itemsFrom(trigger, instant)
	return rangeAt(ranges, instant), err
}

func rangeAt(ranges []outcomeRange, instant time.Time) *outcomeRange {
	if i := slices.IndexFunc(ranges, func(o outcomeRange) bool { return o.holds(instant) }); i >= 0 {
		return &ranges[i]
	}
	return nil
}

// weighRanges adds the extra weight of rows that have already been counted once.
func (lr *LedgerReader) weighRanges(rows int) { lr.counting.Rows += (rangeRowWeight - 1) * rows }

func (lr *LedgerReader) readVersions(keyRange table.Range) (page scannerPage[*compiledVersion], err error) {
	versions, err := store.ScheduleVersions.Scan(lr.counting, keyRange)
	if err != nil {
		return page, err
	}
	lr.weighRanges(len(versions))
	if page.items = compileVersions(versions); len(versions) == keyRange.Limit {
		last := page.items[keyRange.Limit-1]
		page.after, page.end = table.Key{last.Trigger, last.Generation}, last.bounds()
	}
	return page, lr.findUnadmitted(page.items)
}

// readFires keeps only the scheduled fires within the window. An instant's scheduled fire sorts
// before its others, so the next page can start after the last instant that this one reached.
func (lr *LedgerReader) readFires(keyRange table.Range) (page scannerPage[outcomeRange], err error) {
	keys, err := store.FiresByTrigger.Keys(lr.counting, keyRange)
	if err != nil {
		return page, err
	}
	var wanted []table.Key
	for i, key := range keys {
		id := fireIDOf(key)
		if id.Tag == "" && lr.overlaps(id.Instant, id.Instant) {
			wanted = append(wanted, key)
		}
		if i == keyRange.Limit-1 {
			page.after, page.end = table.Key{id.Trigger, id.Instant}, extent{id.Trigger, id.Instant, id.Instant}
		}
	}
	fires, err := store.Fires.GetMany(lr.counting, wanted)
	if err != nil {
		return page, err
	}
	forecast, err := lr.readForecast(fires)
	if err != nil {
		return page, err
	}
	page.items = make([]outcomeRange, 0, len(fires))
	for _, f := range fires {
		if f != nil && !forecast.InstantRemoved(f) {
			forecast.Apply(f)
			page.items = append(page.items, outcomeRange{
				extent: extent{f.Trigger, f.Instant, f.Instant}, outcome: outcome{f.State, f.Reason}, generation: f.Generation,
			})
		}
	}
	return page, nil
}

// startOfSkipped starts early enough to include a range that spans t, since ranges are keyed by their end.
func (lr *LedgerReader) startOfSkipped(trigger string, t time.Time) (table.Key, error) {
	skipped, err := skippedRangeAt(lr.counting, lr.Tenant.Name, trigger, t)
	if skipped != nil {
		t = skipped.Last
	}
	return table.Key{trigger, t}, err
}

func (lr *LedgerReader) readSkipped(keyRange table.Range) (page scannerPage[outcomeRange], err error) {
	skipped, err := store.SkippedRanges.Scan(lr.counting, keyRange)
	lr.weighRanges(len(skipped))
	for i, s := range skipped {
		o := outcomeOfSkipped(s)
		if page.items = append(page.items, o); i == keyRange.Limit-1 {
			page.after, page.end = table.Key{s.Trigger, s.Last}, o.extent
		}
	}
	return page, err
}

func outcomeOfSkipped(s *store.SkippedRange) outcomeRange {
	return outcomeRange{extent{s.Trigger, s.First, s.Last}, outcome{fire.Skipped, s.Reason}, s.Count, s.Generation}
}

func (lr *LedgerReader) readBacklog(keyRange table.Range) (page scannerPage[outcomeRange], err error) {
	keys, err := store.BacklogByTrigger.Keys(lr.counting, keyRange)
	if err != nil {
		return page, err
	}
	if len(keys) == keyRange.Limit {
		first, trigger := keys[keyRange.Limit-1][1].(time.Time), keys[keyRange.Limit-1][2].(string)
		page.after, page.end = table.Key{trigger, first}, extent{trigger: trigger, first: first}
	}
	ranges, err := store.Backlog.GetMany(lr.counting, keys)
	if err != nil {
		return page, err
	}
	lr.weighRanges(2 * len(ranges)) // twice, since each also takes an index read and a forecast
	ranges = slices.DeleteFunc(ranges, func(b *store.MissedRange) bool { return b == nil })
	fires := make([]*store.Fire, len(ranges))
	for i, b := range ranges {
		fires[i] = lr.fireFor(b.Trigger, b.Generation, b.First, b.First)
	}
	forecast, err := lr.readForecast(fires)
	if err != nil {
		return page, err
	}
	for _, b := range ranges {
		instants, err := b.Instants()
		o := outcomeRange{extent: extent{b.Trigger, b.First, b.Last}, storedCount: b.Count, generation: b.Generation}
		parts := o.splitByOutcome(func(instant time.Time) outcome {
			if err != nil {
				return outcome{fire.Skipped, fire.Unreadable}
			}
			return outcomeOf(forecast, lr.fireFor(b.Trigger, b.Generation, instant, instants.Due(instant)), true)
		})
		slices.Reverse(parts)
		page.items = append(page.items, parts...)
	}
	return page, nil
}
