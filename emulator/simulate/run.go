package simulate

import (
	"cmp"
	"container/heap"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Samples is the number of points in each series.
const Samples = 60

// epoch stands for the start of the scenario; the policy reads the zero time as "none".
var epoch = time.Unix(0, 0)

// Compare runs the scenario under the policy and under plain arrival order.
func Compare(ctx context.Context, s Scenario) (Comparison, error) {
	byShare, err := Run(ctx, s, fair.ByShare)
	if err != nil {
		return Comparison{}, err
	}
	byArrival, err := Run(ctx, s, fair.ByArrival)
	return Comparison{ByShare: byShare, ByArrival: byArrival}, err
}

// Run validates the scenario and simulates it in one order.
func Run(ctx context.Context, s Scenario, order fair.Order) (Result, error) {
	if err := s.Validate(); err != nil {
		return Result{}, err
	}
	w := newWorld(s, order)
	for sample := range Samples {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		from := w.now
		w.runUntil(s.Duration.Std() * time.Duration(sample+1) / Samples)
		w.sample(w.now - from)
	}
	return w.result(s), nil
}

// world is the state of one run.
type world struct {
	now     time.Duration
	pool    *fair.Pool
	limits  fair.Limits
	groups  []*group
	members map[*fair.Tenant]*member
	running attempts
	changes []change // yet to happen, in order
}

// group is one entry of Scenario.Tenants.
type group struct {
	name    string
	quota   fair.Quota
	members []*member
	lanes   [fire.Lanes]tally
}

// member is one replica.
type member struct {
	group  *group
	tenant *fair.Tenant
	lanes  [fire.Lanes]backlog
}

// backlog is a member's work in one lane.
type backlog struct {
	streams []stream
	usage
}

type change struct {
	at    time.Duration
	apply func()
}

func newWorld(s Scenario, order fair.Order) *world {
	w := &world{limits: s.Pool.limits(), members: map[*fair.Tenant]*member{}}
	w.pool = fair.NewPool(w.limits, fair.Floors{}, order)
	random := rand.New(rand.NewPCG(s.Seed, 0))
	for _, t := range byContent(s.Tenants) {
		w.join(t, s.Duration, random)
	}
	for _, outage := range s.Outages {
		w.changes = append(w.changes,
			change{outage.From.Std(), func() { w.suspend(true) }},
			change{outage.Until.Std(), func() { w.resume(outage, s.grace()) }})
	}
	slices.SortStableFunc(w.changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	return w
}

// join adds a tenant's replicas. The pool knows them by number, so that a new name changes no result.
func (w *world) join(t Tenant, end span.Duration, random *rand.Rand) {
	g := &group{name: t.Name, quota: t.quota()}
	for lane := range g.lanes {
		g.lanes[lane] = newTally()
	}
	for range t.replicas() {
		m := &member{group: g, tenant: w.pool.Add(strconv.Itoa(len(w.members)), g.quota, fair.Account{})}
		for _, load := range t.Loads {
			lane, _ := load.lane()
			m.lanes[lane].streams = append(m.lanes[lane].streams, newStream(load, end, random))
			w.showHead(m, lane)
		}
		g.members, w.members[m.tenant] = append(g.members, m), m
	}
	for _, c := range t.WeightChanges {
		w.changes = append(w.changes, change{c.At.Std(), func() { w.reweigh(g, c.Weight) }})
	}
	w.groups = append(w.groups, g)
}

// runUntil plays every event before the time and leaves the clock on it.
func (w *world) runUntil(until time.Duration) {
	for w.now < until {
		for len(w.changes) > 0 && w.changes[0].at <= w.now {
			w.changes[0].apply()
			w.changes = w.changes[1:]
		}
		now := epoch.Add(w.now)
		for pick, ok := w.pool.Pick(now); ok; pick, ok = w.pool.Pick(now) {
			w.start(pick)
		}

		next := until
		if wake, ok := w.pool.NextWake(now); ok {
			next = min(next, wake.Sub(epoch))
		}
		if len(w.running) > 0 {
			next = min(next, w.running[0].end)
		}
		if len(w.changes) > 0 {
			next = min(next, w.changes[0].at)
		}
		w.now = next
		for len(w.running) > 0 && w.running[0].end <= w.now {
			w.finish(heap.Pop(&w.running).(*attempt))
		}
	}
}

func (w *world) start(pick fair.Pick) {
	m, lane := w.members[pick.Tenant], pick.Queue.Lane()
	b, tally := &m.lanes[lane], &m.group.lanes[lane]
	due, length := b.oldest().take()
	tally.started(w.now-due, b.stall(due, w.now), pick.Tier)
	b.hold(+1, w.now)
	b.starts, b.lengths = b.starts+1, b.lengths+float64(length)
	heap.Push(&w.running, &attempt{member: m, pick: pick, length: length, end: w.now + length})
	w.showHead(m, lane)
}

func (w *world) finish(a *attempt) {
	lane := a.pick.Queue.Lane()
	a.member.lanes[lane].hold(-1, w.now)
	a.member.group.lanes[lane].Done++
	w.pool.Release(a.pick.Tenant, fair.Release{Queue: a.pick.Queue, Tier: a.pick.Tier, Held: a.length}, epoch.Add(w.now))
}

// showHead tells the pool of the lane's next fire, due or not, so arrivals need no events.
func (w *world) showHead(m *member, lane fire.Lane) {
	var head fair.Head
	if s := m.lanes[lane].oldest(); s != nil {
		head.ReadyAt = epoch.Add(s.due(s.next))
	}
	w.pool.SetHead(m.tenant, laneQueues[lane], head)
}

// oldest returns the stream whose first fire is due soonest, or nil.
func (b *backlog) oldest() *stream {
	var oldest *stream
	for i := range b.streams {
		if s := &b.streams[i]; s.next < s.end && (oldest == nil || s.due(s.next) < oldest.due(oldest.next)) {
			oldest = s
		}
	}
	return oldest
}

func (w *world) reweigh(g *group, weight float64) {
	g.quota.Weight = weight
	for _, m := range g.members {
		w.pool.SetQuota(m.tenant, g.quota, epoch.Add(w.now))
	}
}

func (w *world) suspend(suspended bool) {
	w.limits.Suspended = suspended
	w.pool.SetLimits(w.limits)
}

// resume ends an outage. Only the time that a fire waited in it counts towards
// the grace: one that the pool alone held up stays on time.
func (w *world) resume(outage Outage, grace time.Duration) {
	w.suspend(false)
	if (outage.Until - outage.From).Std() > grace {
		w.miss(w.now - grace)
	}
}

// miss moves the on-time fires that were due before the time to the catch-up lane.
func (w *world) miss(before time.Duration) {
	for _, g := range w.groups {
		for _, m := range g.members {
			live, catchUp := &m.lanes[fire.OnTimeLane], &m.lanes[fire.CatchUpLane]
			for i := range live.streams {
				if missed := live.streams[i].cut(before); missed.next < missed.end {
					catchUp.streams = append(catchUp.streams, missed)
				}
			}
			w.showHead(m, fire.OnTimeLane)
			w.showHead(m, fire.CatchUpLane)
		}
	}
}

type attempt struct {
	member      *member
	pick        fair.Pick
	length, end time.Duration
}

// attempts is a heap of the work in flight, soonest to end first.
type attempts []*attempt

func (a attempts) Len() int           { return len(a) }
func (a attempts) Less(i, j int) bool { return a[i].end < a[j].end }
func (a attempts) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *attempts) Push(x any)        { *a = append(*a, x.(*attempt)) }

func (a *attempts) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
