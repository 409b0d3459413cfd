package maintenance

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// stage is one part of a purge. look reads a page in a snapshot, and moves the
// chore's cursor past it.
type stage struct {
	look func(s *sighting) error
	act  func(t *turn) error
}

// tenantPurge follows the way that a doomed fire can still go: from a gate or
// the Later line, through the inbox, to a queue. So none gets behind it. One
// that has left its queue for a slot is cancelled by the claim.
var tenantPurge = []stage{
	{awaitInbox, nil},
	{(*sighting).parked, (*turn).cancelSeen},
	{(*sighting).dueLater, (*turn).cancelSeen},
	{awaitInbox, nil},
	{(*sighting).queued, (*turn).cancelSeen},
	{nil, (*turn).purgeBacklog},
}

var poolPurge = []stage{
	{awaitInbox, nil},
	{(*sighting).tenantsWaiting, (*turn).purgeTenants},
}

func stagesOf(pass *store.MaintenanceItem) []stage {
	if pass.Tenant == "" {
		return poolPurge
	}
	return tenantPurge
}

// beginPurge turns a request into a pass, unless one is under way: that may be
// past what the request is for.
func (t *turn) beginPurge() (progress, error) {
	pass := &store.MaintenanceItem{Pool: t.item.Pool, Tenant: t.item.Tenant, Kind: store.RunPurge}
	if running, err := store.MaintenanceItems.Get(t.W, store.MaintenanceItems.KeyOf(pass)...); running != nil || err != nil {
		return blocked, err
	}
	store.MaintenanceItems.Put(t.W, pass)
	return finished, nil
}

func (t *turn) purge() (_ progress, err error) {
	stages := stagesOf(t.item)
	if act := stages[t.item.Stage].act; act != nil {
		err = act(t)
	}
	if t.item.Cursor = t.seen.item.Cursor; t.seen.last {
		t.item.Stage++
	}
	return busyUntil(t.item.Stage == len(stages)), err
}

// awaitInbox notes the time of a snapshot, and then waits until the dispatcher
// has read every letter up to it.
func awaitInbox(s *sighting) error {
	lease, err := store.Leases.Get(s.r, s.item.Pool)
	if err != nil {
		return err
	}
	if len(s.item.Cursor) == 0 {
		s.item.Cursor, err = s.r.Time().MarshalText()
		return err
	}
	var noted time.Time
	if err := noted.UnmarshalText(s.item.Cursor); err != nil {
		return err
	}
	s.item.Cursor, s.last = nil, lease != nil && lease.InboxFrom.After(noted)
	s.blocked = !s.last
	return nil
}

func (s *sighting) parked() error {
	return findDoomed(s, store.ParkedFires, ofTenant(&s.item), (*store.ParkedFire).FireID)
}

// dueLater reads only the start of the Later line. A discard dooms no job whose
// time has yet to come, and a cancelled batch's are found by cancelLater.
func (s *sighting) dueLater() error {
	line := laterLine(&s.item)
	line.Through = table.Key{s.store.Now().Add(lifecycle.ClockSkew)}
	return findDoomed(s, store.QueueEntries, line, (*store.QueueEntry).FireID)
}

func laterLine(item *store.MaintenanceItem) table.Range {
	return table.Range{Prefix: table.Key{item.Tenant, store.Later}}
}

func (s *sighting) queued() error {
	queues := ofTenant(&s.item)
	queues.Before = table.Key{store.Upcoming}
	return findDoomed(s, store.QueueEntries, queues, (*store.QueueEntry).FireID)
}

// findDoomed reads the next page of rows that stand for waiting fires.
func findDoomed[R any](s *sighting, tab *table.Table[R], r table.Range, id func(*R) fire.ID) error {
	rows, last, err := nextPage(s.r, &s.item, tab, r, s.size.Of(rowsPerStep))
	if err != nil {
		return err
	}
	ids := make([]fire.ID, len(rows))
	for i, row := range rows {
		ids[i] = id(row)
	}
	s.last = last
	return s.keepDoomed(ids)
}

func (s *sighting) keepDoomed(ids []fire.ID) error {
	verdicts, err := s.store.MustCancel(s.r, s.item.Pool, ids, fire.Waiting)
	s.doomed = selected(ids, verdicts)
	return err
}

// cancelSeen cancels as many of the doomed fires as fit one commit. If any are
// left, the same page is read again.
func (t *turn) cancelSeen() error {
	n, err := t.CountFittingCommit(t.seen.doomed)
	if err != nil {
		return err
	}
	if n < len(t.seen.doomed) {
		t.seen.item, t.seen.last = *t.item, false
	}
	return t.PurgeFires(t.seen.doomed[:n])
}

func (t *turn) purgeBacklog() (err error) {
	var ranges []*store.MissedRange
	if ranges, t.seen.last, err = nextPage(t.W, &t.seen.item, store.Backlog, ofTenant(t.item), t.size.Of(rowsPerStep)); err != nil {
		return err
	}
	return t.MakeCatchUpFires(ranges, 0)
}

func (s *sighting) tenantsWaiting() (err error) {
	var counters []*store.Counter
	counters, s.last, err = nextPage(s.r, &s.item, store.Counters, table.Range{Prefix: table.Key{s.item.Pool}}, s.size.Of(rowsPerStep))
	for _, c := range counters {
		// A job that is moving from Later to its queue is counted in neither.
		if c.Backlog+c.ReceivedLater+c.LaterLength+c.Waiting(fire.OnTimeLane)+c.Waiting(fire.CatchUpLane)+c.Waiting(fire.BackfillLane) > 0 {
			s.tenants = append(s.tenants, c.Tenant)
		}
	}
	return err
}

func (t *turn) purgeTenants() error {
	for _, tenant := range t.seen.tenants {
		t.RequestPurge(tenant)
	}
	return nil
}

// laterOfBatch finds the next of a cancelled batch's jobs for later. The chore's
// Stage counts those of its list that are done with. A batch whose list is gone
// costs a pass over the whole line.
func (s *sighting) laterOfBatch() error {
	list, err := store.LaterLists.Get(store.SkipDamaged(s.r), s.item.Tenant, s.item.Subject)
	if err != nil {
		return err
	}
	if list == nil {
		return findDoomed(s, store.QueueEntries, laterLine(&s.item), (*store.QueueEntry).FireID)
	}
	from := s.item.Stage
	s.item.Stage = min(from+s.size.Of(rowsPerStep), len(list.Fires))
	s.last = s.item.Stage == len(list.Fires)
	return s.keepDoomed(list.Fires[from:s.item.Stage])
}

func (t *turn) cancelLater() (progress, error) {
	err := t.cancelSeen()
	if *t.item = t.seen.item; t.seen.last {
		t.RequestPurge(t.item.Tenant) // for those that came due and left the line meanwhile
	}
	return busyUntil(t.seen.last), err
}
