package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestHealthSaysWhyFiresDoNotFlow(t *testing.T) {
	for _, pool := range []string{wire.DefaultPool, "project-x"} {
		s := newTestAPI(t)
		lease := func(pool string, lastRound, stuck time.Time) {
			put(s, store.Leases, &store.Lease{Pool: pool, Until: s.now.Add(time.Second), RoundAt: lastRound, StuckSince: stuck})
		}
		want := func(cause string) {
			t.Helper()
			if body := s.as("", "GET", "/v1/health", "").want(503, cause).Body.String(); strings.Contains(body, "project-x") {
				t.Errorf("an anonymous caller learns a pool's name: %s", body)
			}
			s.do("GET", "/v1/pools/"+pool+"/status", "").want(200, `"cause":"`+cause)
			s.do("GET", "/v1/tenants/new/status", "").want(200, `"cause":"`+cause)
		}
		s.do("PUT", "/v1/pools/project-x", "").want(201)
		lease(wire.DefaultPool, s.now, time.Time{})
		s.as("", "GET", "/v1/health", "").want(200) // the other pool has no tenants

		s.do("PUT", "/v1/tenants/new", `{"pool":"`+pool+`"}`).want(201)
		if pool != wire.DefaultPool {
			want("no_dispatcher")
		}
		lease(pool, s.now.Add(-time.Minute), time.Time{})
		want("rounds_failing")
		lease(pool, s.now, s.now.Add(-time.Minute))
		want("work_stuck")
		lease(pool, s.now, s.now.Add(-time.Second))
		s.as("", "GET", "/v1/health", "").want(200)
	}
}

func TestHealthCountsAPoolWhoseDispatcherHasGone(t *testing.T) {
	s := newTestAPI(t)
	put(s, store.Leases, &store.Lease{Pool: wire.DefaultPool, Until: s.now.Add(time.Second), RoundAt: s.now})
	s.do("PUT", "/v1/pools/other", "").want(201)
	put(s, store.Counters, &store.Counter{Pool: "other", Tenant: "old"})
	s.as("", "GET", "/v1/health", "").want(503, "no_dispatcher")
}
