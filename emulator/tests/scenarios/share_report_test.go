package scenarios

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// shares reads the default pool's report, and its rows by tenant.
func (s *scenario) shares(period client.Period) (wire.ShareReport, map[string]wire.TenantShare) {
	report, byTenant := must(s.API.Shares(s.ctx, wire.DefaultPool, period, 0)), map[string]wire.TenantShare{}
	for _, share := range report.Tenants {
		byTenant[share.Tenant] = share
	}
	return report, byTenant
}

func hoursOf(from, to string) client.Period { return client.Period{From: at(from), To: at(to)} }

func TestAFullPoolReadsAsFullBeforeAnyCallEnds(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 10, "headroom": 0}`)
		s.until("00:00:30")
		s.tenant("hog", `{}`).occupy(10, "20m")
		s.until("00:00:32")
		starved := s.tenant("starved", `{}`)
		starved.submit(6, `{}`, "200")
		s.until("00:08:30")

		report, byTenant := s.shares(client.Period{})
		between(s, "utilisation", report.Utilisation, 0.99, 1)
		between(s, "the hog's slots", byTenant["hog"].MeanSlots, 9.9, 10)
		between(s, "the starved demand", byTenant["starved"].Demand, 5.9, 6)
		between(s, "its mean wait", byTenant["starved"].MeanWait.Std().Seconds(), 470, 480)
		equal(s, "its flags", mapSlice(byTenant["starved"].Flags, func(f wire.ShareFlag) string { return f.Flag }), []string{"outgrew_weight"})

		s.until("00:21:00")
		report, byTenant = s.shares(client.Period{})
		between(s, "utilisation once all has ended", report.Utilisation, 0.97, 0.98)
		between(s, "the demand, counted once", byTenant["starved"].Demand, 5.8, 5.9)
	})
}

func TestWorkThatWaitedAndNeverRanWasDemand(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 2, "headroom": 0}`)
		s.tenant("hog", `{}`).occupy(2, "20m")
		s.until("00:00:02")
		starved := s.tenant("starved", `{}`)
		starved.submit(6, `{}`, "200")
		s.until("00:08:00")
		starved.suspend()
		starved.unsuspend("discard")
		s.until("00:08:10")

		_, byTenant := s.shares(client.Period{})
		equal(s, "waiting", byTenant["starved"].Waiting, 0)
		between(s, "demand", byTenant["starved"].Demand, 5.3, 6)
		between(s, "mean wait", byTenant["starved"].MeanWait.Std().Seconds(), 440, 480)
	})
}

func TestALongAttemptCountsInEachHourThatItRan(t *testing.T) {
	runScenario(t, coarseTiming, func(s *scenario) {
		s.pool("default", `{"slots": 4, "headroom": 0}`)
		acme := s.tenant("acme", `{}`)
		s.until("00:30:00")
		acme.submit(2, `{"completion": {"heartbeat_timeout": "3h", "deadline": "3h"}, "retry": {"attempts": 1}}`, "202")
		for _, now := range []string{"02:10:00", "04:10:00"} { // while they run, and after
			s.until(now)
			if now == "02:10:00" {
				acme.set(`{"weight": 9}`)
			}
			report, byTenant := s.shares(hoursOf("01:00:00", "02:00:00"))
			equal(s, "utilisation, slots and weight", []float64{report.Utilisation, byTenant["acme"].MeanSlots, byTenant["acme"].Weight}, []float64{0.5, 2, 1})
		}
		report, _ := s.shares(hoursOf("03:00:00", "04:00:00"))
		between(s, "utilisation of the last hour", report.Utilisation, 0.25, 0.26)
	})
}

func TestThePastIsJudgedByThePoolOfItsTime(t *testing.T) {
	runScenario(t, coarseTiming, func(s *scenario) {
		s.pool("default", `{"slots": 12, "headroom": 0}`)
		s.pool("other", `{}`)
		stays, moves := s.tenant("stays", `{"weight": 2}`), s.tenant("moves", `{}`)
		for _, t := range []tenant{stays, moves, s.tenant("goes", `{}`)} {
			t.occupy(4, "15m")
		}
		s.until("01:00:30")
		before, was := s.shares(hoursOf("00:00:00", "01:00:00"))
		between(s, "utilisation", before.Utilisation, 0.24, 0.26)

		s.pool("default", `{"slots": 2}`)
		stays.set(`{"weight": 50}`)
		moves.set(`{"pool": "other"}`)
		must(s.API.DeleteTenant(s.ctx, "goes"))
		s.tenant("comes", `{"weight": 100}`).occupy(1, "20m")
		s.until("01:10:00")
		equal(s, "rows of the deleted tenant's use", s.rowsThatMention("goes")["Uses"], 0)

		after, is := s.shares(hoursOf("00:00:00", "01:00:00"))
		equal(s, "utilisation and slots", []float64{after.Utilisation, float64(after.Slots)}, []float64{before.Utilisation, 12})
		delete(was, "goes")
		equal(s, "the tenants", is, was)
		equal(s, "the share of weight 2 in 4", is["stays"].WeightShare, 0.5)
	})
}
