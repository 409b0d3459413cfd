package api_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions/api"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestHealthFollowsTheLease(t *testing.T) {
	s := newTestAPI(t)
	s.as("", "GET", "/v1/health", "").want(503)
	put(s, store.Leases, &store.Lease{Pool: wire.DefaultPool, Until: s.now.Add(time.Second), RoundAt: s.now})
	s.as("", "GET", "/v1/health", "").want(200)
	s.now = s.now.Add(time.Second)
	s.as("", "GET", "/v1/health", "").want(503)
}

func TestPools(t *testing.T) {
	s := newTestAPI(t, func(c *api.Config) { c.Service.DeployedPools = []string{"default", "grid"} })
	const grid = "/v1/pools/grid"
	s.do("PUT", "/v1/pools/elsewhere", "").want(422, "no queues", "default, grid")
	s.do("PUT", grid, `{"slots":40,"headroom":0}`).want(201)
	s.do("PATCH", grid, `{"slots":50}`).want(200, `"slots":50,"headroom":0,`)
	read := s.do("GET", grid, "").want(200).Body.String()
	s.writesNothing(func() { s.do("PUT", grid, read).want(200) })
	s.do("PUT", grid, `{"slots":50}`).want(200, `"headroom":0.1`)
	s.do("GET", "/v1/pools", "").want(200, `"default"`, `"grid"`)

	s.do("PATCH", acme, `{"pool":"grid"}`).want(200)
	s.do("DELETE", grid, "").want(409, "acme")
	s.do("PATCH", acme, `{"pool":null}`).want(200)
	s.do("DELETE", grid, "").want(204)
	s.do("GET", grid, "").want(404)
	s.do("DELETE", "/v1/pools/default", "").want(409)
}

func TestPatchKeepsAndPutResetsATenant(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", acme, `{"weight":3,"strict_rate":true,"quotas":{"rate":5}}`).want(200)
	read := s.do("PATCH", acme, `{"quotas":{"in_flight":7}}`).want(200, `"weight":3`, `"strict_rate":true`, `"rate":5,"in_flight":7`)
	s.writesNothing(func() { s.do("PUT", acme, read.Body.String()).want(200) })
	s.do("PUT", acme, `{}`).want(200, `"weight":1`, `"triggers":2000,"rate":50,"in_flight":200,"backfill":5000,"waiting":10000`)
}

func TestATenantMovesOnlyWhenDrained(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", "/v1/pools/grid", "").want(201)
	s.do("POST", acme+"/jobs", `{"jobs":[{`+aTarget+`}]}`).want(202)
	s.do("PATCH", acme, `{"pool":"grid"}`).want(409, "drained")
	counter := &store.Counter{Pool: wire.DefaultPool, Tenant: "acme", Received: 1}
	counter.InFlight[0] = 1
	put(s, store.Counters, counter)
	s.do("PATCH", acme, `{"pool":"grid"}`).want(409)
	counter.InFlight[0] = 0
	put(s, store.Counters, counter)
	s.do("PATCH", acme, `{"pool":"grid"}`).want(200, `"pool":"grid"`, `"moving_from":"default"`)
	s.do("GET", "/v1/tenants?pool=default", "").want(200, `"items":[]`)
}

func TestResumeDiscardsOnlyWhatASuspensionHeld(t *testing.T) {
	for path, discarded := range map[string]func(*testAPI) time.Time{
		acme:                func(s *testAPI) time.Time { return rows(s, store.Tenants)[0].DiscardedThrough },
		"/v1/pools/default": func(s *testAPI) time.Time { return rows(s, store.Pools)[0].DiscardedThrough },
	} {
		s := newTestAPI(t)
		s.writesNothing(func() { s.do("POST", path+"/resume", `{"backlog":"discard"}`).want(200) })
		s.do("POST", path+"/suspend", "").want(200, `"suspended":true`)
		s.do("PUT", path, "").want(200, `"suspended":true`)
		s.do("POST", path+"/resume", `{"backlog":"release"}`).want(200, `"suspended":false`)
		if !discarded(s).IsZero() {
			t.Errorf("%s: a release discarded work", path)
		}
		s.do("POST", path+"/suspend", "").want(200)
		s.do("POST", path+"/resume", `{"backlog":"discard","reason":"stale"}`).want(200)
		if items := rows(s, store.MaintenanceItems); !discarded(s).Equal(s.now) || len(items) != 1 || items[0].Kind != store.RequestPurge {
			t.Errorf("%s: discarded through %v with the items %v", path, discarded(s), items)
		}
	}
}

func TestDeletingATenant(t *testing.T) {
	s := newTestAPI(t)
	s.do("DELETE", acme+"?reason=left", "").want(202, `"deleting":{"stage":0,"rows":0}`)
	item := rows(s, store.MaintenanceItems)[0]
	item.Stage, item.Done = 2, 700
	put(s, store.MaintenanceItems, item)
	s.writesNothing(func() {
		s.do("GET", acme, "").want(200, `"deleting":{"stage":2,"rows":700}`)
		s.do("DELETE", acme, "").want(202, `"rows":700`)
		s.do("PUT", acme, "").want(409)
		s.do("PUT", nightly, aTrigger).want(409)
		s.do("POST", acme+"/jobs", `{"jobs":[{`+aTarget+`}]}`).want(409)
	})
	s.do("GET", "/v1/pools/default/audit", "").want(200, "tenant.delete", "left")
}

func TestSigningSecretsRotate(t *testing.T) {
	s := newTestAPI(t)
	first := rows(s, store.Tenants)[0].Secret
	reply := decode[wire.SigningSecret](s.do("POST", acme+"/signing-secrets", "").want(201))
	shown, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(reply.Secret, "whsec_"))
	check(t, err)
	s.do("PUT", acme, `{"weight":2}`).want(200)
	tenant := rows(s, store.Tenants)[0]
	stored, err := s.config.Service.Sealer.Open(tenant.Secret, tenant.SecretContext())
	check(t, err)
	if !bytes.Equal(shown, stored) || len(first) == 0 || !bytes.Equal(tenant.OldSecret, first) || tenant.OldSecretUntil.Sub(s.now) != 24*time.Hour {
		t.Errorf("after a rotation the tenant is %+v", tenant)
	}
	s.do("GET", acme+"/audit", "").want(200, "rotate_secret").without("whsec_")
}
