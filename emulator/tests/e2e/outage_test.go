package e2e

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/processtest"
	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestCatchUpAfterAnOutage(t *testing.T) {
	// The outage outlasts the grace and the 3 s that are admitted ahead.
	const grace, outage = 2 * time.Second, 9 * time.Second
	onBothBackends(t, stack.Options{Grace: grace}, func(t *testing.T, s *system) {
		sink, stuck := newSink(t), newSink(t)
		acme := newTenant(t, s.api, "acme", wire.TenantSpec{})
		policies := []schedule.Policy{schedule.PolicyAll, schedule.PolicyLatest, schedule.PolicyNone}
		for _, policy := range policies {
			spec := eachSecond(sink.that(succeeds))
			spec.CatchUp.Policy = policy
			acme.put(string(policy), spec)
		}
		// With one slot, which a call holds, most of this tenant's backlog stays to be discarded.
		slow := newTenant(t, s.api, "slow", wire.TenantSpec{Quotas: wire.Quotas{InFlight: 1, Waiting: 2}})
		slow.put("report", eachSecond(stuck.that(holds)))
		sink.awaitSeen("acme", len(policies))

		s.Stop()
		down := time.Now()
		time.Sleep(outage)
		up := time.Now()
		s.startStack(t)
		missed := client.Period{From: down.Add(4 * time.Second), To: up.Add(-grace)}
		ledgers := map[schedule.Policy]wire.Ledger{}
		for _, policy := range policies {
			processtest.Await(t, func() error {
				l := try(s.api.Ledger(t.Context(), "acme", string(policy), missed)).or(t)
				ledgers[policy] = l
				return errorUnless(l.Balanced && l.Due >= 3 && l.Waiting+l.Running == 0, "the outage is not accounted for: %+v", l)
			})
		}
		all, latest, none := ledgers[schedule.PolicyAll], ledgers[schedule.PolicyLatest], ledgers[schedule.PolicyNone]
		expect(t, all.Succeeded == all.Due, "policy all: %+v", all)
		expect(t, latest.Succeeded <= 1 && latest.Succeeded+latest.Reasons[fire.CatchUpPolicy] == latest.Due, "policy latest: %+v", latest)
		expect(t, none.Reasons[fire.CatchUpPolicy] == none.Due, "policy none: %+v", none)
		acme.awaitFires(1, client.FireFilter{Trigger: "latest", Class: fire.CatchUp, State: fire.Succeeded})

		var caughtUp int64
		for _, c := range sink.seen("acme") {
			if c.trigger == "all" && c.class == fire.CatchUp && !c.instant.Before(missed.From) && c.instant.Before(missed.To) {
				caughtUp++
			}
		}
		expect(t, caughtUp == all.Due, "%d of %d missed instants arrived as catch-up, with their own instant", caughtUp, all.Due)
		skipped := try(s.api.Explain(t.Context(), "acme", "none", missed.From.Truncate(time.Second).Add(time.Second))).or(t)
		expect(t, skipped.Reason == fire.CatchUpPolicy, "a skipped instant is explained as %+v", skipped)
		acme.awaitFires(1, client.FireFilter{Trigger: "none", Class: fire.OnTime, State: fire.Succeeded, Period: client.Period{From: up}})

		processtest.Await(t, func() error {
			backlog := try(s.api.Backlog(t.Context(), "slow", "", client.Page{})).or(t)
			return errorUnless(len(backlog.Items) > 0, "slow has no backlog")
		})
		must(t, s.api.DiscardBacklog(t.Context(), "slow"))
		slow.awaitFires(1, client.FireFilter{Reason: fire.Discarded})
	})
}
