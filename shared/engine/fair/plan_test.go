package fair_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func endless(*fair.Tenant, fire.RunQueue) int { return 1 << 30 }

// contest is a full pool in which each tenant has a backlog in one queue. Those that came later may be owed slots.
type contest struct {
	pool    *fair.Pool
	tenants []*fair.Tenant
	queues  []fire.RunQueue
}

func newContest(seed uint64) contest {
	random := rand.New(rand.NewPCG(seed, 0))
	limits := fair.Limits{Slots: 1 + random.IntN(60), Headroom: 0.1 * float64(random.IntN(2))}
	c := contest{pool: fair.NewPool(limits, fair.Floors{}, fair.ByShare)}
	for i := range 2 + random.IntN(5) {
		quota := fair.Quota{Weight: float64(1 + random.IntN(4)), Rate: []float64{8, 1e6}[random.IntN(2)], InFlight: 1 + random.IntN(50)}
		queue := fire.RunQueue(random.IntN(fire.RunQueues))
		c.tenants, c.queues = append(c.tenants, backlogged(c.pool, strconv.Itoa(i), quota, queue)), append(c.queues, queue)
		fill(c.pool, epoch)
	}
	return c
}

func (c contest) held(i int) int { return c.tenants[i].Account().InFlight[c.queues[i].Lane()] }

// endCall really releases a slot of a tenant, and returns the pick that follows.
func (c contest) endCall(i int) (fair.Pick, bool) {
	c.pool.Release(c.tenants[i], fair.Release{Queue: c.queues[i]}, epoch)
	p, ok := c.pool.Pick(epoch)
	if ok {
		c.pool.SetHead(p.Tenant, p.Queue, fair.Head{ReadyAt: epoch})
	}
	return p, ok
}

func (c contest) accounts() (all []fair.Account) {
	for _, t := range c.tenants {
		all = append(all, t.Account())
	}
	return all
}

func TestTheEndOfAPlanRestoresThePool(t *testing.T) {
	moved := 0
	for seed := range uint64(300) {
		planned, untouched := newContest(seed), newContest(seed)
		plan := planned.pool.NewPlan(epoch, func(*fair.Tenant, fire.RunQueue) int { return 2 })
		for i, tenant := range planned.tenants {
			plan.Yield(tenant, planned.queues[i], untouched.held(i), i%2 == 0)
			moved += plan.Owed(tenant, planned.queues[i])
		}
		plan.End()
		expect(t, "slots", planned.pool.InFlight(), untouched.pool.InFlight())
		expect(t, "floors", planned.pool.Floors(), untouched.pool.Floors())
		expect(t, "accounts", planned.accounts(), untouched.accounts())
		for _, c := range []contest{planned, untouched} { // the picks show the heads
			c.pool.SetLimits(fair.Limits{Slots: 200})
			fill(c.pool, epoch)
		}
		if expect(t, "accounts after more picks", planned.accounts(), untouched.accounts()); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if moved < 300 {
		t.Errorf("the plans moved only %d slots", moved)
	}
}

func TestAPlanAgreesWithReleasingAndPicking(t *testing.T) {
	yielded, followed := 0, 0
	for seed := range uint64(300) {
		planned, actual := newContest(seed), newContest(seed)
		tenant, queue := planned.tenants[0], planned.queues[0]
		// A plan takes no tokens for the slots that it moves, so the others get enough of them.
		for _, c := range []contest{planned, actual} {
			for i, other := range c.tenants[1:] {
				c.pool.SetQuota(other, fair.Quota{Weight: float64(1 + i), Rate: 1e6, InFlight: 50}, epoch)
			}
		}
		now := epoch.Add(time.Second)
		for _, c := range []contest{planned, actual} {
			fill(c.pool, now)
		}
		held := planned.held(0)
		plan := planned.pool.NewPlan(now, endless)
		plan.Yield(tenant, queue, held, false)

		var want fair.Pick
		for actual.held(0) > 0 && want.Tenant != actual.tenants[0] {
			want, _ = actual.endCall(0)
		}
		expect(t, "slots owed", plan.Owed(tenant, queue), held-actual.held(0))
		yielded += plan.Owed(tenant, queue)
		if actual.held(0) > 0 {
			got, ok := plan.Follow(tenant, queue)
			expect(t, "a fire follows", ok, true)
			expect(t, "its tier", got.Tier, want.Tier)
			expect(t, "its tokens", tenant.Account().Tokens, actual.tenants[0].Account().Tokens)
			followed++
		}
		plan.End()
		if expect(t, "slots after the plan", planned.held(0), held); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if yielded < 300 || followed < 50 {
		t.Errorf("the plans yielded only %d slots, and %d had followers", yielded, followed)
	}
}

func TestFollowersPayTokensAndStopAtTheRate(t *testing.T) {
	pool := fair.NewPool(fair.Limits{Slots: 1}, fair.Floors{}, fair.ByShare)
	tenant := backlogged(pool, "a", standard, fire.BackfillQueue)
	fill(pool, epoch)
	plan, followers := pool.NewPlan(epoch, endless), 0
	for _, ok := plan.Follow(tenant, fire.BackfillQueue); ok && followers < 100; _, ok = plan.Follow(tenant, fire.BackfillQueue) {
		followers++
		pool.SetHead(tenant, fire.BackfillQueue, fair.Head{ReadyAt: epoch})
	}
	expect(t, "followers from the upper half of the bucket", followers, 24)
	plan.Yield(tenant, fire.BackfillQueue, 1, true)
	expect(t, "slots owed while fires that have paid wait", plan.Owed(tenant, fire.BackfillQueue), 0)
	plan.Yield(tenant, fire.BackfillQueue, 1, false)
	expect(t, "slots owed otherwise", plan.Owed(tenant, fire.BackfillQueue), 1)
}
