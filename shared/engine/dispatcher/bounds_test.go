package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Each of these drives one bound of a round past its limit with the dearest
// work that it counts, each piece from another tenant.
var worstLoads = map[string]func(*rig) peak{
	"tallies": func(r *rig) peak {
		const batches = 1000
		r.setPool(func(p *store.Pool) { p.Suspended = true })
		r.tenants(2, func(tx *lifecycle.Tx, t *store.Tenant) (err error) {
			for i := 0; i < batches/2 && err == nil; i++ {
				err = addJobs(tx, t.Name, i, 1, r.now)
			}
			return err
		})
		r.settle()
		r.change(func(tx *lifecycle.Tx) error {
			delta := store.PoolDelta{}
			for i := range 2 {
				tenant := &store.TenantDelta{Tenant: longName("t", i), Finished: map[string]*store.BatchCount{}}
				for batch := range batches / 2 {
					tenant.Finished[fmt.Sprint(batch)] = &store.BatchCount{Cancelled: 1}
				}
				delta.Tenants = append(delta.Tenants, tenant)
			}
			lifecycle.SendToInbox(tx.W, store.DefaultPool, delta)
			return nil
		})
		p := r.settle()
		reached(r, "tallies", p.written["Tallies"], fullBounds.newsItems-store.MaxMessageItems, fullBounds.newsItems)
		return p
	},
	"admissions": func(r *rig) peak {
		r.setPool(func(p *store.Pool) { p.Suspended = true })
		at := r.now.Add(time.Minute)
		r.tenants(2*fullBounds.admissions, func(tx *lifecycle.Tx, t *store.Tenant) error {
			return addTrigger(tx, t, schedule.Spec{At: at}, schedule.CatchUp{})
		})
		r.settle()
		r.now = at
		p := r.settle()
		reached(r, "fires admitted", p.written["Fires"], fullBounds.admissions, fullBounds.admissions)
		reached(r, "fires in the end", count(r, store.Fires), 2*fullBounds.admissions, 2*fullBounds.admissions)
		return p
	},
	"evictions": func(r *rig) peak {
		r.setPool(func(p *store.Pool) { p.Suspended = true })
		r.tenants(2*fullBounds.evictions, func(tx *lifecycle.Tx, t *store.Tenant) error {
			return addTrigger(tx, t, schedule.Spec{Cron: "0 * * * *"}, schedule.CatchUp{Policy: schedule.PolicyLatest})
		})
		r.settle()
		var p peak
		for range 3 { // the second late fire of each trigger also replaces the first
			r.now = r.now.Add(time.Hour - time.Second)
			r.settle()
			r.now = r.now.Add(time.Second)
			p = r.settle()
		}
		reached(r, "fires moved to catch-up", p.written["Latests"], fullBounds.evictions, fullBounds.evictions)
		return p
	},
	"picks": func(r *rig) peak {
		r.setPool(func(p *store.Pool) { p.Suspended = true })
		r.tenants(fullBounds.picks+100, func(tx *lifecycle.Tx, t *store.Tenant) error { return addJobs(tx, t.Name, 0, 1, r.now) })
		r.settle()
		r.setPool(func(*store.Pool) {})
		p := r.settle()
		reached(r, "slots given", p.written["Slots"], fullBounds.picks, fullBounds.picks)
		reached(r, "slots in the end", count(r, store.Slots), fullBounds.picks+100, fullBounds.picks+100)
		return p
	},
}

func reached[N int | int64](r *rig, what string, got, least, most N) {
	r.Helper()
	if got < least || got > most {
		r.Errorf("%s: got %d, want %d to %d", what, got, least, most)
	}
}

func TestARoundFitsOneCommitWithEveryBoundReachedAtOnce(t *testing.T) {
	var mutations, bytes int64
	for name, load := range worstLoads {
		t.Run(name, func(t *testing.T) {
			p := load(newRig(t))
			t.Logf("%d mutations, %d bytes, %d rows read", p.mutations, p.bytes, p.rowsRead)
			mutations, bytes = mutations+p.mutations, bytes+p.bytes
		})
	}
	if mutations > table.MaxMutations || bytes > table.MaxCommitBytes/10 {
		t.Errorf("the worst of each kind comes to %d mutations and %d bytes", mutations, bytes)
	}
}

func TestHandingOverManyTenantsCountsAsNews(t *testing.T) {
	const tenants = 1000
	r := newRig(t)
	r.tenants(tenants, func(*lifecycle.Tx, *store.Tenant) error { return nil })
	r.settle()
	r.tenants(tenants, func(tx *lifecycle.Tx, t *store.Tenant) error {
		t.Pool = "spare"
		tx.SaveTenant(t)
		return nil
	})
	p := r.settle()
	reached(r, "mutations", p.mutations, 10_000, 25*int64(fullBounds.newsItems))
	reached(r, "tenants left", len(r.term.members), 0, 0)
}

func TestAPileOfLargeLettersIsNotReadAgainAndAgain(t *testing.T) {
	const jobs = 10_000
	r := newRig(t)
	r.tenants(1, func(*lifecycle.Tx, *store.Tenant) error { return nil })
	for batch := range jobs / 1000 {
		r.change(func(tx *lifecycle.Tx) error {
			return addJobs(tx, longName("t", 0), batch, 1000, r.now.Add(time.Hour))
		})
	}
	r.newTerm()
	_, _, err := r.term.Round(t.Context()) // which learns how large the letters are
	r.check(err)
	p := r.settle()
	reached(r, "entries taken in a round", p.written["Lines"], fullBounds.newsItems-store.MaxMessageItems, fullBounds.newsItems)
	reached(r, "rows read in a round", p.rowsRead, 1, 50)
	reached(r, "entries in the end", count(r, store.QueueEntries), jobs, jobs)

	r.now = r.now.Add(time.Hour - time.Second)
	r.setPool(func(p *store.Pool) { p.Suspended = true })
	p = r.settle()
	reached(r, "jobs that come due in a round", p.written["Fires"], fullBounds.admissions, fullBounds.admissions)
	reached(r, "jobs queued", r.term.members[longName("t", 0)].count().Waiting(fire.OnTimeLane), jobs, jobs)
}

func TestManySmallLettersAreReadAFewAtATime(t *testing.T) {
	r := newRig(t)
	r.settle()
	most := store.Shards * fullBounds.lettersPerShard
	for range 8 * most {
		r.setPool(func(*store.Pool) {})
	}
	reached(r, "rows read in a round", r.settle().rowsRead, int64(most), int64(most)+2) // and the pool and the lease
	reached(r, "letters left", count(r, store.Inbox), 0, 0)
}

func TestANewTermReadsItsQueuesInBoundedRounds(t *testing.T) {
	const each = minReach + 1
	tenants := fullBounds.refills + 100
	r := newRig(t)
	r.setPool(func(p *store.Pool) { p.Suspended = true })
	r.tenants(tenants, func(tx *lifecycle.Tx, t *store.Tenant) error { return addJobs(tx, t.Name, 0, each, r.now) })
	r.settle()
	r.newTerm()
	reached(r, "tenants loaded", len(r.term.members), tenants, tenants)
	reached(r, "rows read in a round", r.settle().rowsRead, int64(fullBounds.refillRows), int64(fullBounds.refillRows)+2)

	// Queues that are served fast are read further each time, so fewer fit in a round.
	r.newTerm()
	for l := range r.term.thirsty {
		l.reach = maxReach
	}
	reached(r, "rows read in a round", r.settle().rowsRead, 1, int64(fullBounds.refillRows/maxReach*each)+2)
}

func TestRoundsShrinkOnlyForTheirSizeAndGrowBack(t *testing.T) {
	var size roundSize
	if size.shrinkAfter(errors.New("the store is down")) || size.bounds() != fullBounds {
		t.Errorf("an outage left the bounds at %+v", size.bounds())
	}
	steps := 0
	for _, err := range []error{table.ErrTooManyMutations, table.ErrTooManyBytes, context.DeadlineExceeded} {
		before := size.bounds()
		if steps++; !size.shrinkAfter(err) || size.bounds().picks >= before.picks {
			t.Errorf("%v left the bounds at %+v", err, size.bounds())
		}
	}
	for ; size.shrinkAfter(table.ErrTooLarge); steps++ {
	}
	if b := size.bounds(); steps > 5 || b.admissions != 1 || b.picks != 1 || b.newsItems != 1 || b.evictions != 1 {
		t.Errorf("%d failures left the bounds at %+v", steps, b)
	}
	for range table.SmallestStep * roundsToGrow {
		size.grow()
	}
	if size.bounds() != fullBounds {
		t.Errorf("the bounds grew back only to %+v", size.bounds())
	}
}

func TestAQueueThatIsBeingCancelledHoldsUpNoOtherTenant(t *testing.T) {
	r := newRig(t)
	noisy, quiet := longName("t", 0), longName("t", 1)
	r.tenants(2, func(tx *lifecycle.Tx, t *store.Tenant) error {
		t.Suspended = t.Name == noisy
		tx.SaveTenant(t)
		return nil
	})
	r.change(func(tx *lifecycle.Tx) error { return addJobs(tx, noisy, 0, 1000, r.now) })
	r.settle()
	r.change(func(tx *lifecycle.Tx) (err error) {
		err = addJobs(tx, quiet, 0, 1, r.now)
		for i := 0; i < 500 && err == nil; i++ { // more than the dispatcher has loaded
			_, err = tx.CancelFire((&store.Job{Tenant: noisy, ID: longName("0-", i), Instant: r.now}).FireID())
		}
		return err
	})
	tasks, _, err := r.term.Round(t.Context())
	r.check(err)
	reached(r, "tasks of the first round", len(tasks), 1, 1)
}

func TestARushThatAdmissionIsBehindOnGoesByWeight(t *testing.T) {
	r := newRig(t)
	at, made, heavy := r.now.Add(time.Minute), 0, map[string]bool{}
	r.tenants(fullBounds.refills+500, func(tx *lifecycle.Tx, t *store.Tenant) error {
		if made++; made%10 == 0 {
			t.Weight, heavy[t.Name] = 10, true
			tx.SaveTenant(t)
		}
		return addTrigger(tx, t, schedule.Spec{At: at}, schedule.CatchUp{})
	})
	r.settle()
	r.now = at
	r.newTerm()
	_, _, err := r.term.Round(t.Context())
	r.check(err)
	for name := range heavy {
		if held := r.term.members[name].count().InFlight[fire.OnTimeLane]; held != 1 {
			t.Fatalf("a heavy tenant holds %d slots after the first round", held)
		}
	}
}
