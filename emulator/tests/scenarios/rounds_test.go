package scenarios

import (
	"bytes"
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// These scenarios hold the dispatcher itself to its promises: it goes on whatever
// the size of its work or the speed of its store, and says so when it cannot.

const everySecond = `{"every": "1s"}`

func (s *scenario) healthy() bool { return s.API.Health(s.ctx) == nil }

func (s *scenario) fault() (fault store.PoolFault) {
	check(s.Store.DB.View(s.ctx, func(r table.Reader) error {
		fault = must(store.Leases.Get(r, wire.DefaultPool)).Fault(time.Now())
		return nil
	}))
	return fault
}

// inRound reports whether a step is the dispatcher's own, and not its sweep's or its maintenance's.
func inRound() bool { return bytes.Contains(debug.Stack(), []byte("(*Term).Round")) }

func TestDiscardingThousandsOfBatchesDoesNotWedgeThePool(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		noisy, quiet := s.tenant("noisy", `{}`), s.tenant("quiet", `{}`)
		quiet.put("tick", everySecond, "200")
		noisy.occupy(1, "1s")
		for range 4000 {
			noisy.job(`{"concurrency": {"key": "one"}, "timeout": "29m"}`, "silence")
		}
		s.Sleep(10 * time.Second)
		noisy.suspend()
		noisy.unsuspend(wire.Discard)
		s.Sleep(time.Second / 2)
		var stalled atomic.Bool
		s.SetHook(func(step virtual.Step) error {
			if step.Function == functions.Dispatch && !stalled.Load() && inRound() {
				stalled.Store(true)
				step.Stall(3 * time.Second)
			}
			return nil
		})
		s.until("00:00:40")
		wantOnceEach(s, quiet.calls(""), 40)
		equal(s, "fires left waiting", noisy.status().Waiting, 0)
	})
}

// smallCommits is a store whose limit on a commit is far under Spanner's.
type smallCommits struct {
	table.DB
	refused *atomic.Int64
}

func (db smallCommits) Update(ctx context.Context, fn func(table.Writer) error) error {
	return db.DB.Update(ctx, func(w table.Writer) error {
		counted := &countedWrites{Writer: w}
		if err := fn(counted); err != nil || counted.mutations <= 3000 || !inRound() {
			return err
		}
		db.refused.Add(1)
		return table.ErrTooManyMutations
	})
}

type countedWrites struct {
	table.Writer
	mutations int
}

func (w *countedWrites) Write(c table.RowWrite) {
	w.mutations += c.Mutations()
	w.Writer.Write(c)
}

func TestARoundThatIsTooLargeGetsSmaller(t *testing.T) {
	var refused atomic.Int64
	o := fineTiming
	o.WrapDB = func(db table.DB) table.DB { return smallCommits{db, &refused} }
	runScenario(t, o, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.putMany(500, "sync", `{"cron": "20 0 0 * * *"}`, "200")
		acme.submit(500, `{}`, "200")
		s.until("00:00:30")
		wantOnceEach(s, acme.calls(""), 1000)
		between(s, "rounds refused", refused.Load(), 1, 10)
	})
}

func TestDispatchersDoNotTakeTheLeaseFromEachOtherOnASlowStore(t *testing.T) {
	const slow = 4300 * time.Millisecond // just over the lease
	for name, isSlow := range map[string]func(virtual.Step) bool{
		"loading": func(step virtual.Step) bool {
			return step.Action == virtual.Read && bytes.Contains(debug.Stack(), []byte("(*Term).Load"))
		},
		"every round":  func(step virtual.Step) bool { return step.Action == virtual.Read && inRound() },
		"every commit": func(step virtual.Step) bool { return step.Action == virtual.Commit },
	} {
		t.Run(name, func(t *testing.T) {
			o := deployedTiming
			o.Dispatchers, o.Timing.IdlePoll = 2, 250*time.Millisecond
			o.Hook = func(step virtual.Step) error {
				if step.Function == functions.Dispatch && step.After && isSlow(step) {
					step.Stall(slow)
				}
				return nil
			}
			runScenario(t, o, func(s *scenario) {
				acme := s.tenant("acme", `{}`)
				acme.put("tick", `{"every": "20s"}`, "200")
				s.until("00:05:19")
				wantOnceEach(s, acme.calls(""), 15)
				between(s, "the worst delay", worstDelay(acme.calls("")), 0, 5*slow)
			})
		})
	}
}

func TestAPoolWhoseRoundsFailIsUnhealthy(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("tick", everySecond, "200")
		s.Sleep(5 * time.Second)
		equal(s, "healthy", s.healthy(), true)
		s.SetHook(func(step virtual.Step) error {
			if step.Action == virtual.Commit && step.Function == functions.Dispatch && inRound() {
				return errors.New("refused")
			}
			return nil
		})
		s.Sleep(store.FaultThreshold)
		for range 20 {
			s.Sleep(5*time.Second + time.Millisecond)
			equal(s, "healthy", s.healthy(), false)
		}
		equal(s, "the fault", s.fault(), store.RoundsFailing)
		s.SetHook(nil)
		s.Sleep(45 * time.Second)
		equal(s, "healthy again", s.healthy(), true)
	})
}

func TestADispatcherWhoseRoundsFailGivesWayToAStandby(t *testing.T) {
	o := fineTiming
	o.Dispatchers = 2
	var broken atomic.Pointer[virtual.Process]
	o.Hook = func(step virtual.Step) error {
		if step.Function == functions.Dispatch && step.Action == virtual.Commit && inRound() {
			if broken.CompareAndSwap(nil, step.Process); broken.Load() == step.Process {
				return errors.New("this instance cannot commit")
			}
		}
		return nil
	}
	runScenario(t, o, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.job(`{}`, "200")
		s.Sleep(2 * o.Timing.Lease)
		wantOnceEach(s, acme.calls(""), 1)
	})
}

func TestAPoolWhoseTasksNeverArriveIsUnhealthy(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("tick", `{"every": "10s"}`, "200")
		s.until("00:00:15")
		s.Down(functions.Attempt)
		s.until("00:00:45")
		equal(s, "the fault after 25 s", s.fault(), "")
		for _, clock := range []string{"00:00:55", "00:02:31", "00:03:31"} { // across handovers too
			s.until(clock)
			equal(s, "the fault", s.fault(), store.WorkStuck)
			equal(s, "healthy", s.healthy(), false)
		}
		s.Up()
		s.Sleep(10 * time.Second)
		equal(s, "the fault once they do", s.fault(), "")
	})
}

func TestAPoolThatIsFullOrHeldByQuotasIsHealthy(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 4}`)
		capped, busy, stopped := s.tenant("capped", `{"quotas": {"in_flight": 1}}`), s.tenant("busy", `{}`), s.tenant("stopped", `{}`)
		stopped.suspend()
		stopped.occupy(1, "1s")
		capped.occupy(5, "20m")
		s.Sleep(2 * time.Minute)
		equal(s, "the fault with slots free", s.fault(), "")
		busy.occupy(10, "20m")
		s.Sleep(2 * time.Minute)
		equal(s, "the fault with none", s.fault(), "")
	})
}

func TestTheFirstDispatcherAfterAnOutageIsNotBlamedForIt(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.Sleep(time.Second)
		s.SetHook(func(step virtual.Step) error {
			if step.Action == virtual.Read && inRound() {
				step.Stall(2 * time.Second)
			}
			return nil
		})
		s.outage(time.Hour)
		s.Sleep(time.Second)
		equal(s, "the fault before its first round", s.fault(), store.NoDispatcher)
		s.Sleep(5 * time.Second)
		equal(s, "the fault after it", s.fault(), "")
	})
}
