package chaos

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// withoutClaimFence shows every claim its slot and fire as they were before the first.
func withoutClaimFence() tampering {
	return tampering{read: func(_ context.Context, row table.Row) error {
		switch row := row.(type) {
		case *store.Slot:
			if within("(*Change).Claim") {
				row.Claimant = ""
			}
		case *store.Fire:
			if row.State == fire.Running && within("(*Change).Claim") {
				row.State, row.Attempts, row.Tries = fire.Waiting, row.Attempts-1, row.Tries-1
			}
		}
		return nil
	}}
}

// withoutEpoch tells every dispatcher that the lease is still its own.
func withoutEpoch() tampering {
	held := map[*virtual.Process]int64{} // only Updates use it, and they run one at a time
	return tampering{
		write: func(w table.Writer, row table.Row) {
			if lease, ok := row.(*store.Lease); ok {
				held[virtual.ProcessOf(w.Context())] = lease.Epoch
			}
		},
		read: func(ctx context.Context, row table.Row) error {
			if lease, ok := row.(*store.Lease); ok && within("(*Term).fence") {
				lease.Epoch = held[virtual.ProcessOf(ctx)]
			}
			return nil
		},
	}
}

// withReleasesLost keeps the dispatcher from hearing that some attempts have ended.
func withReleasesLost() tampering {
	return tampering{write: func(_ table.Writer, row table.Row) {
		if letter, ok := row.(*store.Letter); ok {
			letter.News.Releases = slices.DeleteFunc(letter.News.Releases, func(r store.Release) bool { return r.Serial%20 == 0 })
		}
	}}
}

// withReleasesEarly frees each slot when its attempt begins.
func withReleasesEarly() tampering {
	return tampering{write: func(w table.Writer, row table.Row) {
		if s, ok := row.(*store.Slot); ok && within("(*Change).Claim") {
			lifecycle.Post(w, s.Pool, store.News{Releases: []store.Release{{SlotRef: s.SlotRef, Tenant: s.Tenant, Queue: s.Queue, Tier: s.Tier}}})
		}
	}}
}

// A simulation that passes shows something only if it fails when a safeguard is gone.
func TestSabotageIsCaught(t *testing.T) {
	const patience = 30 // seeds
	for _, c := range []struct {
		name      string
		sabotage  func() tampering
		plan      plan
		invariant string
	}{
		{"no claim fence", withoutClaimFence, plan{Double: 0.5, Latency: 20 * time.Millisecond}, "once"},
		{"no lease epoch", withoutEpoch, plan{Stall: 0.05, Dispatchers: 2}, "counters"},
		{"releases lost", withReleasesLost, plan{}, "counters"},
		{"releases early", withReleasesEarly, plan{}, "concurrency"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := uint64(1); seed <= patience; seed++ {
				findings := simulate(t, seed, c.plan, c.sabotage().wrap).findings
				i := slices.IndexFunc(findings, func(f finding) bool { return f.invariant == c.invariant })
				if i < 0 {
					continue
				}
				t.Logf("seed %d: %s: %s", seed, c.invariant, findings[i].detail)
				if sound := simulate(t, seed, c.plan, tampering{}.wrap).findings; len(sound) > 0 {
					t.Errorf("seed %d fails without the sabotage too: %v", seed, sound[0])
				}
				return
			}
			t.Errorf("%d seeds found nothing wrong with %q", patience, c.invariant)
		})
	}
}
