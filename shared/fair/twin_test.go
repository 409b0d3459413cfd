package fair_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
)

// twin is the policy at its plainest: it looks at every tenant for every
// decision, and does its own sums in whole percent. Only the buckets are the
// pool's, read through Why; rate_test.go checks those.
type twin struct {
	slots, headroom int // the second in percent
	floors          fair.Floors
	tenants         []*twinTenant
}

type twinTenant struct {
	*fair.Tenant
	quota    fair.Quota
	heads    [fair.Queues]fair.Head
	inFlight [fair.Lanes]int
	service  [fair.Lanes]float64
}

type bid struct {
	*twinTenant
	queue fair.Queue
}

func sum(inFlight [fair.Lanes]int) int { return inFlight[0] + inFlight[1] + inFlight[2] }
func percent(of, percent int) int      { return max(1, of*percent/100) }

func (b bid) held() int          { return b.inFlight[b.queue.Lane()] }
func (b bid) served() float64    { return b.service[b.queue.Lane()] }
func (b bid) readyAt() time.Time { return b.heads[b.queue].ReadyAt }

func byService(a, b bid) int {
	return cmp.Or(cmp.Compare(a.served(), b.served()), a.readyAt().Compare(b.readyAt()))
}

func byShare(a, b bid) int {
	return cmp.Or(cmp.Compare(float64(a.held())*b.quota.Weight, float64(b.held())*a.quota.Weight), byService(a, b))
}

func (w *twin) limits() fair.Limits {
	return fair.Limits{Slots: w.slots, Headroom: float64(w.headroom) / 100}
}

func (w *twin) inFlight() (lanes [fair.Lanes]int) {
	for _, t := range w.tenants {
		for lane := range lanes {
			lanes[lane] += t.inFlight[lane]
		}
	}
	return lanes
}

func (t *twinTenant) ready(queue fair.Queue, now time.Time) bool {
	return !t.heads[queue].ReadyAt.IsZero() && !t.heads[queue].ReadyAt.After(now)
}

// paid reports whether the tenant's buckets hold what the queue needs.
func (t *twinTenant) paid(queue fair.Queue, now time.Time) bool {
	quota, account := t.quota, t.Account()
	quota.Suspended, account.InFlight = false, [fair.Lanes]int{}
	tier, hold := fair.Why(fair.Limits{Slots: 1}, account.InFlight, quota, account, queue, now)
	return hold == fair.NotHeld && tier != fair.TierOverQuota
}

// allowed reports whether the tenant's own limits let the queue start in the tier.
func (t *twinTenant) allowed(queue fair.Queue, tier fair.Tier, now time.Time) bool {
	if !t.ready(queue, now) || t.quota.Suspended || sum(t.inFlight) >= t.quota.InFlight {
		return false
	}
	paid := t.paid(queue, now)
	switch queue {
	case fair.CatchUpQueue:
		return tier == fair.TierCatchUp && paid && t.inFlight[fair.CatchUp] < percent(t.quota.InFlight, 10)
	case fair.BackfillQueue:
		return tier == fair.TierBackfill && paid && sum(t.inFlight) < percent(t.quota.InFlight, 70)
	default:
		return tier == fair.TierOnTime && paid || tier == fair.TierOverQuota && !paid && !t.quota.StrictRate
	}
}

// bids returns the eligible work of a tier and the slots that the tier may still take.
func (w *twin) bids(tier fair.Tier, now time.Time) (bids []bid, free int) {
	inFlight, reserve := w.inFlight(), w.slots*w.headroom/100
	free = percent(w.slots, 100-int(tier)*w.headroom) - sum(inFlight)
	if tier == fair.TierCatchUp {
		free = min(free, percent(w.slots, 10)-inFlight[fair.CatchUp])
	}
	for _, t := range w.tenants {
		if free <= 0 || tier == fair.TierOnTime && free <= reserve && t.inFlight[fair.OnTime] >= reserve {
			continue
		}
		for queue := range fair.Queue(fair.Queues) {
			if t.allowed(queue, tier, now) && (queue != fair.Requested || !t.ready(fair.Scheduled, now)) {
				bids = append(bids, bid{t, queue})
			}
		}
	}
	return bids, free
}

// pick returns the pick to expect and the floor that it sets.
func (w *twin) pick(now time.Time) (fair.Pick, float64) {
	for tier := range fair.Tier(fair.Tiers) {
		bids, slots := w.bids(tier, now)
		if len(bids) == 0 {
			continue
		}
		weight := 0.0
		for _, b := range bids {
			slots, weight = slots+b.held(), weight+b.quota.Weight
		}
		winner := slices.MinFunc(bids, byShare)
		floor := winner.served()
		if slices.ContainsFunc(bids, func(b bid) bool { return float64(slots)*b.quota.Weight < weight }) {
			floor = slices.MinFunc(bids, byService).served()
			winner = slices.MinFunc(slices.DeleteFunc(bids, func(b bid) bool {
				return float64(b.held())*weight >= float64(slots)*b.quota.Weight
			}), byService)
		}
		return fair.Pick{Tenant: winner.Tenant, Queue: winner.queue, Tier: tier}, floor
	}
	return fair.Pick{}, 0
}

// trial drives a pool and its twin with the same random calls.
type trial struct {
	twin
	t       *testing.T
	random  *rand.Rand
	pool    *fair.Pool
	now     time.Time
	running []fair.Pick
	picks   *[fair.Tiers]int
	armed   *int
}

func TestPoolAgreesWithItsNaiveTwin(t *testing.T) {
	var picks [fair.Tiers]int
	var armed int
	for seed := range uint64(80) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			r := trial{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: epoch, picks: &picks, armed: &armed}
			r.pool = fair.NewPool(fair.Limits{}, fair.Floors{}, fair.ByShare)
			r.resize()
			for range 1 + r.random.IntN(30) {
				r.add()
			}
			for range 600 {
				r.step()
			}
		})
	}
	if !t.Failed() && min(slices.Min(picks[:]), armed) < 100 {
		t.Errorf("the trials are too tame: picks by tier %v, armed %d", picks, armed)
	}
}

func oneOf[T any](r *trial, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *trial) step() {
	switch n := r.random.IntN(100); {
	case n < 30:
		r.setHead(oneOf(r, r.tenants...), fair.Queue(r.random.IntN(fair.Queues)))
	case n < 60:
		r.decide()
	case n < 85:
		r.release()
	case n < 94:
		r.now = r.now.Add(time.Duration(r.random.IntN(400)) * time.Millisecond)
	case n < 97:
		t := oneOf(r, r.tenants...)
		t.quota = r.quota()
		r.pool.SetQuota(t.Tenant, t.quota, r.now)
	case n < 98:
		r.resize()
	case n < 99:
		r.replaceTenant()
	default:
		r.reload()
	}
}

func (r *trial) quota() fair.Quota {
	return fair.Quota{
		Weight: oneOf(r, 0.25, 1, 1, 3, 8), Rate: oneOf(r, 0.5, 2, 5, 50), InFlight: oneOf(r, 1, 4, 10, 200),
		StrictRate: r.random.IntN(4) == 0, Suspended: r.random.IntN(15) == 0,
	}
}

func (r *trial) resize() {
	r.slots, r.headroom = oneOf(r, 1, 3, 10, 20, 40, 100), oneOf(r, 0, 10, 10, 25)
	r.pool.SetLimits(r.limits())
}

func (r *trial) add() {
	t := &twinTenant{quota: r.quota()}
	t.Tenant = r.pool.Add(strconv.Itoa(r.random.Int()), t.quota, fair.Account{})
	r.tenants = append(r.tenants, t)
}

func (r *trial) replaceTenant() {
	gone := oneOf(r, r.tenants...)
	r.pool.Remove(gone.Tenant)
	r.tenants = slices.DeleteFunc(r.tenants, func(t *twinTenant) bool { return t == gone })
	r.running = slices.DeleteFunc(r.running, func(p fair.Pick) bool { return p.Tenant == gone.Tenant })
	r.add()
}

// reload builds the pool again from what a dispatcher stores.
func (r *trial) reload() {
	r.pool = fair.NewPool(r.limits(), r.pool.Floors(), fair.ByShare)
	for _, t := range r.tenants {
		old := t.Tenant
		t.Tenant = r.pool.Add(old.Name(), t.quota, old.Account())
		for queue, head := range t.heads {
			r.pool.SetHead(t.Tenant, fair.Queue(queue), head)
		}
		for i := range r.running {
			if r.running[i].Tenant == old {
				r.running[i].Tenant = t.Tenant
			}
		}
	}
}

func (r *trial) setHead(t *twinTenant, queue fair.Queue) {
	t.heads[queue] = fair.Head{}
	if r.random.IntN(5) > 0 {
		offset := time.Duration(r.random.IntN(8)-4) * 250 * time.Millisecond
		t.heads[queue] = fair.Head{ReadyAt: r.now.Add(offset), Armable: r.random.IntN(3) > 0}
	}
	r.pool.SetHead(t.Tenant, queue, t.heads[queue])
}

func (r *trial) twinOf(t *fair.Tenant) *twinTenant {
	return r.tenants[slices.IndexFunc(r.tenants, func(w *twinTenant) bool { return w.Tenant == t })]
}

func (r *trial) decide() {
	want, floor := r.pick(r.now)
	r.checkWhy(want)
	got, ok := r.pool.Pick(r.now)
	if got != want || ok != (want.Tenant != nil) {
		r.t.Fatalf("picked %+v, want %+v", got, want)
	}
	if ok {
		r.picks[got.Tier]++
		r.took(got, floor)
		return
	}
	r.checkWake()
	r.arm()
}

// checkWhy requires that Why calls some work free exactly when there is a pick.
func (r *trial) checkWhy(want fair.Pick) {
	for _, t := range r.tenants {
		for queue := range fair.Queue(fair.Queues) {
			tier, hold := fair.Why(r.limits(), r.pool.InFlight(), t.quota, t.Account(), queue, r.now)
			picked := want.Tenant == t.Tenant && want.Queue == queue
			free := t.ready(queue, r.now) && hold == fair.NotHeld
			if picked && (!free || tier != want.Tier) || free && (want.Tenant == nil || tier < want.Tier) {
				r.t.Fatalf("Why says %v, %v of the %v queue, but the pick is %+v", tier, hold, queue, want)
			}
		}
	}
}

func (r *trial) checkWake() {
	wake, ok := r.pool.NextWake(r.now)
	if !ok {
		wake = r.now.Add(time.Hour)
	}
	if missed, _ := r.pick(wake.Add(-1)); missed.Tenant != nil || !wake.After(r.now) {
		r.t.Fatalf("at %v the next wake is %v, %v; before it the pick is %+v", r.now, wake, ok, missed)
	}
}

func (r *trial) arm() {
	horizon := r.now.Add(500 * time.Millisecond)
	next, pending := r.pool.NextArmable()
	got, ok := r.pool.Arm(r.now, horizon)
	if ok != (pending && !next.After(horizon)) {
		r.t.Fatalf("Arm says %v but NextArmable said %v, %v", ok, next, pending)
	}
	if !ok {
		return
	}
	t := r.twinOf(got.Tenant)
	head := t.heads[got.Queue]
	if !head.Armable || !head.ReadyAt.Equal(next) || !next.After(r.now) || got.Queue.Lane() != fair.OnTime ||
		t.quota.Suspended || 2*(sum(t.inFlight)+1) > t.quota.InFlight || 2*(sum(r.inFlight())+1) > r.slots {
		r.t.Fatalf("armed %+v with head %+v", got, head)
	}
	*r.armed++
	r.took(got, t.service[fair.OnTime])
}

func (r *trial) took(p fair.Pick, floor float64) {
	t, lane := r.twinOf(p.Tenant), p.Queue.Lane()
	t.inFlight[lane]++
	r.floors[lane] = max(r.floors[lane], floor)
	t.service[lane] = max(t.service[lane], r.floors[lane])
	t.heads[p.Queue] = fair.Head{}
	r.running = append(r.running, p)
	if r.random.IntN(4) > 0 {
		r.setHead(t, p.Queue)
	}
	account := t.Account()
	if account.InFlight != t.inFlight || account.Service != t.service ||
		r.pool.InFlight() != r.inFlight() || r.pool.Floors() != r.floors {
		r.t.Fatalf("account %+v and floors %v, want %+v and %v", account, r.pool.Floors(), t, r.floors)
	}
}

func (r *trial) release() {
	if len(r.running) == 0 {
		return
	}
	i := r.random.IntN(len(r.running))
	p, held := r.running[i], time.Duration(r.random.IntN(4))*time.Second
	r.running = slices.Delete(r.running, i, i+1)
	r.pool.Release(p.Tenant, fair.Release{Queue: p.Queue, Tier: p.Tier, Held: held, Unused: held == 0}, r.now)
	t := r.twinOf(p.Tenant)
	t.inFlight[p.Queue.Lane()]--
	t.service[p.Queue.Lane()] += held.Seconds() / t.quota.Weight
}
