package scenarios

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (s *scenario) poolStatus() wire.PoolStatus {
	return must(s.API.PoolStatus(s.ctx, wire.DefaultPool, 0))
}

func (s *scenario) poolLateness() wire.Lateness {
	return must(s.API.PoolLateness(s.ctx, wire.DefaultPool, "", client.Period{}))
}

func TestATenantThatDelaysItselfLeavesTheScheduledLatenessAlone(t *testing.T) {
	const once = `{"at": "2027-03-01T00:00:10Z"}`
	for name, delay := range map[string]func(*scenario){
		"jobs": func(s *scenario) { s.tenant("slow", `{"quotas": {"in_flight": 1}}`).submit(5, `{}`, "200 in 5s") },
		"rate": func(s *scenario) {
			s.tenant("slow", `{"strict_rate": true, "quotas": {"rate": 0.2}}`).putMany(5, "t", once, "200")
		},
		"in-flight quota": func(s *scenario) { s.tenant("slow", `{"quotas": {"in_flight": 1}}`).putMany(5, "t", once, "200 in 5s") },
		"concurrency key": func(s *scenario) {
			s.tenant("slow", `{}`).putMany(5, "t", `{"at": "2027-03-01T00:00:10Z", "concurrency": {"key": "k", "limit": 1}}`, "200 in 5s")
		},
		"overlap": func(s *scenario) {
			s.tenant("slow", `{}`).put("t", `{"every": "5s", "overlap": "queue"}`, "200 in 12s")
		},
		"suspension": func(s *scenario) {
			slow := s.tenant("slow", `{}`)
			slow.put("t", once, "200")
			slow.suspend()
			s.until("00:00:30")
			slow.unsuspend("release")
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, fineTiming, func(s *scenario) {
				quiet := s.tenant("quiet", `{}`)
				quiet.put("tick", `{"every": "10s"}`, "200")
				delay(s)
				s.until("00:00:55")

				status, late := s.poolStatus(), s.poolLateness()
				between(s, "on-time p99", status.Lateness.P99.Std(), 10*time.Second, time.Minute)
				between(s, "scheduled p99", status.ScheduledLateness.P99.Std(), 0, time.Second)
				between(s, "scheduled fires", status.ScheduledLateness.Count, 5, 7)
				equal(s, "the report's figure", late.Scheduled.LatenessFigures, status.ScheduledLateness)
				equal(s, "the report's class", late.Classes[0].LatenessFigures, status.Lateness)
				equal(s, "quiet's own count", quiet.status().ScheduledLateness.Count, 5)
			})
		})
	}
}

func TestAFireThatThePoolHeldUpMovesTheScheduledLateness(t *testing.T) {
	for name, c := range map[string]struct {
		spec string
		held time.Duration
	}{
		"within the grace": {`{"at": "2027-03-01T00:00:10Z"}`, 40 * time.Second},
		"past the grace":   {`{"cron": "10 * * * * *", "overlap": "allow", "catch_up": {"policy": "all"}}`, 200 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, fineTiming, func(s *scenario) {
				s.pool("default", `{"slots": 2, "headroom": 0}`)
				s.tenant("hog", `{}`).occupy(2, c.held.String())
				s.tenant("quiet", `{}`).put("t", c.spec, "200")
				s.Sleep(c.held + 10*time.Second)
				between(s, "scheduled p99", s.poolStatus().ScheduledLateness.P99.Std(), c.held-11*time.Second, c.held-8*time.Second)
			})
		})
	}
}

func TestStatusSaysWhatHoldsALane(t *testing.T) {
	const keyed = `{"concurrency": {"key": "k", "limit": 1}}`
	const patient = `{"retry": {"min_backoff": "10m", "max_backoff": "10m"}}`
	for name, c := range map[string]struct {
		arrange func(tenant)
		want    []fire.Reason
		waiting int64
	}{
		"key":     {func(t tenant) { t.submit(3, keyed, "200 in 2m") }, []fire.Reason{fire.ConcurrencyKey}, 2},
		"backoff": {func(t tenant) { t.submit(3, patient, "503") }, []fire.Reason{fire.BackingOff}, 3},
		"overlap": {func(t tenant) {
			t.put("t", `{"cron": "@yearly", "overlap": "queue"}`, "200 in 2m")
			t.run("t")
			t.run("t")
		}, []fire.Reason{fire.Overlap}, 1},
		"pause": {func(t tenant) {
			t.put("t", `{"at": "2027-03-01T00:00:05Z", "retry": {"min_backoff": "10s", "max_backoff": "10s"}}`, "503")
			t.s.until("00:00:07")
			t.pause("t")
		}, []fire.Reason{fire.Paused}, 1},
		"key and backoff": {func(t tenant) {
			t.submit(3, keyed, "200 in 2m")
			t.submit(1, patient, "503")
		}, []fire.Reason{fire.ConcurrencyKey, fire.BackingOff}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, fineTiming, func(s *scenario) {
				acme := s.tenant("acme", `{}`)
				c.arrange(acme)
				s.until("00:00:30")
				lane := acme.status().Lanes[0]
				equal(s, "the lane", lane, wire.LaneStatus{Lane: "on-time", InFlight: lane.InFlight, Waiting: c.waiting, Reason: c.want[0], Reasons: c.want})
				equal(s, "the pool's reason for it", s.poolStatus().Tenants[0].Reason, c.want[0])
			})
		})
	}
}

func TestOnlyDueWorkLacksASlot(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 10, "headroom": 0}`)
		acme := s.tenant("acme", `{}`)
		acme.submit(30, `{"retry": {"min_backoff": "10m", "max_backoff": "10m"}}`, "503")
		nextSummer := jobsRequest(40, `{}`, "200")
		for i := range nextSummer.Jobs {
			nextSummer.Jobs[i].At = midnight.AddDate(0, 4, 0)
		}
		must(s.API.SubmitJobs(s.ctx, "acme", nextSummer))
		s.until("00:00:20")
		s.tenant("hog", `{}`).occupy(10, "5m")
		s.until("00:00:25")
		acme.submit(2, `{}`, "200")
		s.until("00:00:30")

		own, pool := acme.status(), s.poolStatus()
		equal(s, "its waiting, ready and later", []int64{own.Waiting, own.Ready, own.Later}, []int64{32, 2, 40})
		equal(s, "the pool's", []int64{pool.Waiting, pool.Ready, pool.Later}, []int64{32, 2, 40})
		equal(s, "its reasons", own.Lanes[0].Reasons, []fire.Reason{fire.PoolFull, fire.BackingOff})
		equal(s, "deferred", pool.Tiers[0].Deferred, map[fire.Reason]int64{fire.PoolFull: 2})
		equal(s, "entitled", mapSlice(pool.Tenants, func(t wire.TenantSlots) float64 { return t.Entitled }), []float64{8, 2})
	})
}

func TestAStalledTenantShowsInStatus(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.tenant("busy", `{}`).occupy(5, "10m")
		acme := s.tenant("acme", `{"quotas": {"waiting": 5, "in_flight": 1}}`)
		acme.put("t", `{"every": "1s", "overlap": "allow", "timeout": "20m"}`, "200 in 10m")
		s.until("00:00:40")

		pool := s.poolStatus()
		equal(s, "its stalled triggers", acme.status().StalledTriggers, 1)
		equal(s, "stalled tenants", pool.StalledTenants, 1)
		equal(s, "the one listed first", slices.IndexFunc(pool.Tenants, func(t wire.TenantSlots) bool { return t.StalledTriggers == 1 }), 0)
		equal(s, "health", client.StatusOf(s.API.Health(s.ctx)) == http.StatusServiceUnavailable, false)
	})
}

func TestEntitledIsWhatARateCanFill(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 40, "headroom": 0}`)
		s.tenant("paced", `{"strict_rate": true, "quotas": {"rate": 1}}`).submit(100, `{}`, "200 in 4s")
		s.tenant("free", `{}`).submit(500, `{}`, "200 in 4s")
		s.until("00:00:30")
		equal(s, "entitled", mapSlice(s.poolStatus().Tenants, func(t wire.TenantSlots) float64 { return t.Entitled }), []float64{36, 4})
	})
}
