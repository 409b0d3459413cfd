package report

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// These bound the rows, and the inbox items among them, that are read to locate unfinished fires.
	maxUnfinishedRows       = 30_000
	maxUnfinishedInboxItems = 3000
	// maxCandidates is how many of those fires are held. It must be more than the largest page.
	maxCandidates = 2 * paging.MaxLimit
)

// errCandidatesUsedUp ends a page early. The next request locates the fires that were dropped.
var errCandidatesUsedUp = errors.New("the candidate fires are used up")

// candidates is given fires in any order, and keeps the maxCandidates that are listed first.
type candidates struct {
	ids []fire.ID
	// truncated is set once later ones have been dropped.
	truncated bool
}

func (c *candidates) add(id fire.ID) {
	if c.ids = append(c.ids, id); len(c.ids) == 2*maxCandidates {
		c.sort()
	}
}

func (c *candidates) sort() {
	order := func(a, b fire.ID) int { return positionOf(a).compare(positionOf(b)) }
	slices.SortFunc(c.ids, order)
	c.ids = slices.CompactFunc(c.ids, func(a, b fire.ID) bool { return order(a, b) == 0 })
	if len(c.ids) > maxCandidates {
		c.ids, c.truncated = slices.Delete(c.ids, maxCandidates, len(c.ids)), true
	}
}

func (c *candidates) locate(after position, limit int) ([]fire.ID, error) {
	var rest []fire.ID
	if i := slices.IndexFunc(c.ids, after.precedes); i >= 0 {
		rest = c.ids[i:]
	}
	if c.truncated && len(rest) < limit {
		return nil, errCandidatesUsedUp
	}
	return rest[:min(limit, len(rest))], nil
}

func (p position) precedes(id fire.ID) bool { return p.isStart() || p.compare(positionOf(id)) < 0 }

// locateUnfinished finds waiting or running fires through the queues, gates, slots
// and inbox, since an old one may lie under any amount of history. Some that it names
// may have finished since. It returns store.ErrTooManyRows if there are too many.
func (v tenantView) locateUnfinished(filter FireFilter, after position) (locator, error) {
	var c candidates
	add := func(id fire.ID) {
		if id.Tenant == v.name && matches(filter.Trigger, id.Trigger) && filter.overlaps(id.Instant, id.Instant) && after.precedes(id) {
			c.add(id)
		}
	}
	r := &store.CountingReader{Reader: v.r, Limit: maxUnfinishedRows}
	if filter.State == fire.Waiting {
		withJobs := filter.Trigger == "" && matches(filter.Class, fire.OnTime)
		if err := v.eachWaiting(r, withJobs, add); err != nil {
			return nil, err
		}
	}
	err := store.EachInFlight(r, v.Pool.Name, func(s *store.Slot) { add(s.FireID()) })
	c.sort()
	return c.locate, err
}

func (v tenantView) eachWaiting(r table.Reader, withJobs bool, visit func(fire.ID)) error {
	var forLater int64
	queues := []table.Range{{Prefix: table.Key{v.name}, Before: table.Key{store.Queue(fire.RunQueues)}}}
	if withJobs {
		forLater, queues = v.Counter.LaterLength, append(queues, table.Range{Prefix: table.Key{v.name, store.Later}})
	}
	if waitingFires(v.Counter)+forLater > maxUnfinishedRows {
		return store.ErrTooManyRows
	}
	entry := func(e *store.QueueEntry) {
		if e.Queue.HoldsFires() {
			visit(e.FireID())
		}
	}
	inbox, err := ReadInboxes(r, []string{v.Pool.Name}, v.name, maxUnfinishedInboxItems)
	if err != nil {
		return err
	}
	for _, e := range inbox.addedEntries(v.name) {
		entry(e)
	}
	for _, keyRange := range queues {
		err = cmp.Or(err, store.Each(r, store.QueueEntries, keyRange, entry))
	}
	return cmp.Or(err, store.Each(r, store.ParkedFires, table.Range{Prefix: table.Key{v.name}}, func(p *store.ParkedFire) { visit(p.FireID()) }))
}
