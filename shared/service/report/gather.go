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
	// maxGathered bounds the places that a list of unfinished fires looks at,
	// and maxGatheredMail the unread news among them.
	maxGathered     = 30_000
	maxGatheredMail = 3000
	// keptGathered is how many of those fires it holds: more than the largest page.
	keptGathered = 2 * paging.MaxLimit
)

// errGatheredAll ends a page that has used the fires which were kept for it.
var errGatheredAll = errors.New("the gathered fires are used up")

// gathering keeps the first fires that follow a position.
type gathering struct {
	ids []fire.ID
	// cut is set once later ones have been dropped.
	cut bool
}

func (g *gathering) add(id fire.ID) {
	if g.ids = append(g.ids, id); len(g.ids) == 2*keptGathered {
		g.sort()
	}
}

func (g *gathering) sort() {
	order := func(a, b fire.ID) int { return positionOf(a).compare(positionOf(b)) }
	slices.SortFunc(g.ids, order)
	g.ids = slices.CompactFunc(g.ids, func(a, b fire.ID) bool { return order(a, b) == 0 })
	if len(g.ids) > keptGathered {
		g.ids, g.cut = slices.Delete(g.ids, keptGathered, len(g.ids)), true
	}
}

func (g *gathering) locate(after position, limit int) ([]fire.ID, error) {
	var rest []fire.ID
	if i := slices.IndexFunc(g.ids, after.precedes); i >= 0 {
		rest = g.ids[i:]
	}
	if g.cut && len(rest) < limit {
		return nil, errGatheredAll
	}
	return rest[:min(limit, len(rest))], nil
}

func (p position) precedes(id fire.ID) bool { return p.isStart() || p.compare(positionOf(id)) < 0 }

// gather finds waiting or running fires by their places, since an old one may
// lie under any amount of history. Some of the places may be stale. It returns
// store.ErrTooManyRows if they pass its bounds.
func (v tenantView) gather(filter FireFilter, after position) (locator, error) {
	var g gathering
	add := func(id fire.ID) {
		if id.Tenant == v.name && allows(filter.Trigger, id.Trigger) && filter.overlaps(id.Instant, id.Instant) && after.precedes(id) {
			g.add(id)
		}
	}
	r := &store.CountingReader{Reader: v.r, Limit: maxGathered}
	if filter.State == fire.Waiting {
		withJobs := filter.Trigger == "" && allows(filter.Class, fire.OnTime)
		if err := v.eachWaiting(r, withJobs, add); err != nil {
			return nil, err
		}
	}
	err := store.Each(r, store.Slots, table.Range{Prefix: table.Key{v.Pool.Name}}, func(s *store.Slot) { add(s.FireID()) })
	g.sort()
	return g.locate, err
}

func (v tenantView) eachWaiting(r table.Reader, withJobs bool, visit func(fire.ID)) error {
	var forLater int64
	lines := []table.Range{{Prefix: table.Key{v.name}, Before: table.Key{store.Queue(fire.RunQueues)}}}
	if withJobs {
		forLater, lines = v.Counter.LaterLength, append(lines, table.Range{Prefix: table.Key{v.name, store.Later}})
	}
	if v.waiting()+forLater > maxGathered {
		return store.ErrTooManyRows
	}
	entry := func(e *store.QueueEntry) {
		if e.Queue.HoldsFires() {
			visit(e.FireID())
		}
	}
	mail, err := ReadMail(r, []string{v.Pool.Name}, v.name, maxGatheredMail)
	if err != nil {
		return err
	}
	for _, e := range mail.Added(v.name) {
		entry(e)
	}
	for _, span := range lines {
		err = cmp.Or(err, store.Each(r, store.QueueEntries, span, entry))
	}
	return cmp.Or(err, store.Each(r, store.ParkedFires, table.Range{Prefix: table.Key{v.name}}, func(p *store.ParkedFire) { visit(p.FireID()) }))
}
