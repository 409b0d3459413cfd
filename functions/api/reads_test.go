package api_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// reads counts round trips to a store, and the rows and keys that they return.
// lockedRows is the part of those that transactions read.
type reads struct{ trips, rows, lockedRows int }

type countingDB struct {
	table.DB
	*reads
}

type countingReader struct {
	table.Reader
	*reads
}

func (r countingReader) ReadRows(s *table.Schema, keys []table.Key) ([]table.Row, error) {
	r.trips, r.rows = r.trips+1, r.rows+len(keys)
	return r.Reader.ReadRows(s, keys)
}

func (r countingReader) ReadRanges(s *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	each, err := r.Reader.ReadRanges(s, ranges)
	r.trips, r.rows = r.trips+1, r.rows+len(slices.Concat(each...))
	return each, err
}

func (r countingReader) ReadIndex(index *table.IndexSchema, span table.Range) ([]table.Key, error) {
	keys, err := r.Reader.ReadIndex(index, span)
	r.trips, r.rows = r.trips+1, r.rows+len(keys)
	return keys, err
}

type countingWriter struct {
	countingReader
	writer table.Writer
}

func (w countingWriter) Write(c table.RowWrite) { w.writer.Write(c) }

func (db countingDB) View(ctx context.Context, fn func(table.Reader) error) error {
	return db.DB.View(ctx, func(r table.Reader) error { return fn(countingReader{r, db.reads}) })
}

func (db countingDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	before := db.rows
	defer func() { db.lockedRows += db.rows - before }()
	return db.DB.Update(ctx, func(w table.Writer) error { return fn(countingWriter{countingReader{w, db.reads}, w}) })
}

func (s *testAPI) readsOf(act func()) (counted reads) {
	uncounted := s.db.DB
	s.db.DB = countingDB{uncounted, &counted}
	act()
	s.db.DB = uncounted
	return counted
}

// addTenants adds the tenants t0000, t0001 and so on, in each of which ada is a viewer.
func (s *testAPI) addTenants(tenants int) {
	check(s.t, s.db.Update(s.t.Context(), func(w table.Writer) error {
		for i := range tenants {
			name := fmt.Sprintf("t%04d", i)
			store.Tenants.Put(w, store.NewTenant(name, wire.DefaultPool, s.now))
			store.Memberships.Put(w, &store.Membership{Email: "ada@example.com", Tenant: name, Role: string(wire.Viewer)})
		}
		return nil
	}))
}

func TestDeletingAPoolLocksNoTenants(t *testing.T) {
	s := newTestAPI(t)
	s.addTenants(100)
	s.do("PUT", "/v1/pools/spare", "").want(201)
	if got := s.readsOf(func() { s.do("DELETE", "/v1/pools/spare", "").want(204) }); got.lockedRows > 2 {
		t.Errorf("the transaction read %d rows", got.lockedRows)
	}
}

func TestAPoolThatATenantJoinsMeanwhileIsNotDeleted(t *testing.T) {
	for _, tenant := range []string{acme, "/v1/tenants/newcomer"} {
		other := newTestAPI(t)
		other.do("PUT", "/v1/pools/spare", "").want(201)
		s, db := other.secondInstance()
		db.beforeUpdate = func() { other.do("PUT", tenant, `{"pool":"spare"}`) }
		s.do("DELETE", "/v1/pools/spare", "").want(409, "still has tenants")
	}
}

func TestAPoolIsInUseFromATenantsArrivalUntilItsHandover(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", "/v1/pools/old", "").want(201)
	s.do("PUT", "/v1/pools/new", "").want(201)
	s.do("PUT", "/v1/tenants/mover", `{"pool":"old"}`).want(201)
	s.do("PATCH", "/v1/tenants/mover", `{"pool":"new"}`).want(200, `"moving_from":"old"`)
	s.do("DELETE", "/v1/pools/old", "").want(409, `\"mover\"`)
	s.do("DELETE", "/v1/pools/new", "").want(409, `\"mover\"`)
}

func TestAnApplyTakesNoRoundTripPerTrigger(t *testing.T) {
	s := newTestAPI(t)
	var puts, names []string
	for i := range 100 {
		puts, names = append(puts, fmt.Sprintf(`{"name":"t%d",%s`, i, aTrigger[1:])), append(names, fmt.Sprintf(`"t%d"`, i))
	}
	create := `{"put":[` + strings.Join(puts, ",") + `]}`
	for _, step := range []struct{ body, effect string }{
		{create, "created"},
		{strings.ReplaceAll(create, "0 * * * *", "@daily"), "updated"},
		{`{"delete":[` + strings.Join(names, ",") + `]}`, "deleted"},
		{create, "created"},
	} {
		if got := s.readsOf(func() { s.do("POST", acme+"/apply", step.body).want(200, step.effect) }); got.trips > 10 {
			t.Errorf("100 triggers were %s in %d round trips", step.effect, got.trips)
		}
	}
	if scheduleVersions := rows(s, store.ScheduleVersions, "acme", "t99"); len(scheduleVersions) != 3 || !scheduleVersions[0].HasPredecessor || scheduleVersions[2].HasPredecessor {
		t.Errorf("a trigger that was made again has the versions %+v", scheduleVersions)
	}
}

func TestAnIdentityInManyTenantsCostsABoundedRead(t *testing.T) {
	const tenants, last = 1500, "/v1/tenants/t1499"
	s, token := newTestAPI(t), idToken("ada@example.com", "verified")
	s.addTenants(tenants)
	if got := s.readsOf(func() { s.as(token, "GET", last, "").want(200) }); got.rows > access.MaxKnownTenants+3 {
		t.Errorf("read %d rows", got.rows)
	}
	s.as(token, "PUT", last+"/triggers/nightly", aTrigger).want(403, "viewer role")
	s.as(token, "GET", acme, "").want(403, "no role")
	s.as(token, "POST", "/v1/preview", `{"cron":"@daily","tenant":"t1499","trigger":"nightly"}`).want(200)
	s.as(token, "POST", "/v1/preview", `{"cron":"@daily","tenant":"acme","trigger":"nightly"}`).want(403)
	s.as(token, "GET", "/v1/whoami", "").want(200, `"more_tenants":true`)

	listed := map[string]bool{}
	for page := (wire.List[wire.Tenant]{}); len(listed) == 0 || page.Next != ""; {
		page = decode[wire.List[wire.Tenant]](s.as(token, "GET", "/v1/tenants?limit=400&cursor="+page.Next, "").want(200))
		for _, tenant := range page.Items {
			listed[tenant.Name] = true
		}
	}
	if len(listed) != tenants || listed["acme"] {
		t.Errorf("%d tenants were listed", len(listed))
	}
}
