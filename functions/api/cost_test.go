package api_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions/api"
	"github.com/fairlane-scheduler/fairlane/shared/service/control"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// spyDB sees which transactions run, and whether they touch whole targets.
type spyDB struct {
	table.DB
	updates, targetsRead, targetsReadInUpdates, targetsWritten int
	// beforeUpdate, if set, runs as if another instance had come first.
	beforeUpdate func()
}

type spyReader struct {
	table.Reader
	count *int
}

func (r spyReader) ReadRows(s *table.Schema, keys []table.Key) ([]table.Row, error) {
	if s == store.Targets.Schema() {
		*r.count += len(keys)
	}
	return r.Reader.ReadRows(s, keys)
}

type spyWriter struct {
	spyReader
	writer table.Writer
	db     *spyDB
}

func (w spyWriter) Write(c table.RowWrite) {
	if c.Schema == store.Targets.Schema() && c.Op != table.OpDelete {
		w.db.targetsWritten++
	}
	w.writer.Write(c)
}

func (db *spyDB) View(ctx context.Context, fn func(table.Reader) error) error {
	return db.DB.View(ctx, func(r table.Reader) error { return fn(spyReader{r, &db.targetsRead}) })
}

func (db *spyDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	if db.updates++; db.beforeUpdate != nil {
		db.beforeUpdate()
	}
	return db.DB.Update(ctx, func(w table.Writer) error { return fn(spyWriter{spyReader{w, &db.targetsReadInUpdates}, w, db}) })
}

// secondInstance returns a second instance of the API on the same store, and a spy on its transactions.
func (s *testAPI) secondInstance() (*testAPI, *spyDB) {
	second, db, first := *s, &spyDB{DB: s.db}, s.config.Service
	second.config.Service = &control.Service{Store: first.Store, Sealer: first.Sealer}
	second.config.Service.Store.DB = db
	second.handler = api.New(second.config)
	return &second, db
}

var largeBody = strings.Repeat("x", 100<<10)

func triggerWith(fields string) string {
	return `{"cron":"0 * * * *","target":{"http":{"url":"https://example.com/run",` + fields + `}}}`
}

func TestOnlyWhatNeedsALargePayloadReadsIt(t *testing.T) {
	large := triggerWith(`"body":"` + largeBody + `"`)
	applyOf := func(trigger string) string { return `"put":[{"name":"nightly",` + trigger[1:] + `]}` }
	const backfill = `{"dry_run":true,"from":"2027-01-01T00:00:00Z","to":"2027-01-02T00:00:00Z","reason":"x"}`
	for _, c := range []struct {
		role                     wire.Role
		method, path, body, want string
		updates, read, written   int
	}{
		{wire.Viewer, "GET", acme + "/triggers", "", `"body":"[redacted]"`, 0, 0, 0},
		{wire.Viewer, "GET", nightly, "", `"body":"[redacted]"`, 0, 0, 0},
		{wire.Editor, "GET", nightly, "", largeBody, 0, 1, 0},
		{wire.Editor, "POST", nightly + "/pause", "", `example.com/run","method":"POST","body":"[redacted]"`, 1, 0, 0},
		{wire.Editor, "DELETE", nightly, "", "", 1, 0, 0},
		{wire.Editor, "PATCH", nightly, `{"description":"new"}`, `"body":"[redacted]"`, 1, 0, 0},
		{wire.Editor, "PATCH", nightly, `{"target":{"http":{"body":"small"}}}`, `"body":"small"`, 1, 0, 1},
		{wire.Editor, "PATCH", nightly, `{"target":{"http":{"method":"PUT"}}}`, `"body":"[redacted]"`, 1, 1, 1},
		{wire.Editor, "PUT", nightly, triggerWith(`"body":"[redacted]"`), `"body":"[redacted]"`, 1, 0, 0},
		{wire.Editor, "POST", acme + "/apply", `{` + applyOf(large), "unchanged", 1, 0, 0},
		{wire.Editor, "POST", acme + "/apply", `{"dry_run":true,"delete":["nightly"]}`, "deleted", 0, 0, 0},
		{wire.Editor, "POST", acme + "/apply", `{"dry_run":true,` + applyOf(strings.Replace(large, "xx", "xy", 1)), `"field":"target.http.body"`, 0, 0, 0},
		{wire.Editor, "POST", acme + "/apply", `{"dry_run":true,` + applyOf(triggerWith(`"method":"PUT","body":"[redacted]"`)), "updated", 0, 0, 0},
		{wire.Operator, "POST", nightly + "/run", "", "manual", 1, 0, 0},
		{wire.Operator, "POST", nightly + "/backfills", backfill, `"count":24`, 0, 0, 0},
		{wire.Operator, "POST", acme + "/redrives", `{"dry_run":true}`, "planned", 0, 0, 0},
	} {
		first := newTestAPI(t)
		first.do("PUT", nightly, large).want(201, largeBody)
		s, db := first.secondInstance()
		r := s.as(first.key("acme", c.role), c.method, c.path, c.body).without("digest")
		if r.Code >= 300 || !strings.Contains(r.Body.String(), c.want) {
			t.Errorf("%s %.80s: got %d %.500s", r.request, c.body, r.Code, r.Body)
		}
		if db.updates != c.updates || db.targetsRead != c.read || db.targetsWritten != c.written || db.targetsReadInUpdates > 0 {
			t.Errorf("%s %.80s: got %+v", r.request, c.body, db)
		}
	}
}

func TestALargePayloadSurvivesEditsAroundIt(t *testing.T) {
	for _, field := range []string{"body", "body_base64"} {
		s, payload := newTestAPI(t), `"`+field+`":"`+largeBody+`"`
		s.do("PUT", nightly, triggerWith(payload)).want(201)
		s.do("PATCH", nightly, `{"target":{"http":{"headers":{"A":"1"}}}}`).want(200)
		s.do("PUT", nightly, s.do("POST", nightly+"/pause", "").want(200).Body.String()).want(200)
		s.do("PUT", nightly, triggerWith(`"method":"GET","body":"[redacted]"`)).want(422, "cannot carry a body")
		s.do("PUT", nightly, triggerWith(`"method":"PUT","body":"[redacted]"`)).want(200)
		s.do("GET", nightly, "").want(200, `"method":"PUT",`+payload)
		if got, want := rows(s, store.Triggers)[0].TargetBytes, len(rows(s, store.Targets)[0].Sealed); got != want {
			t.Errorf("the target is noted as %d bytes, and has %d", got, want)
		}
		s.do("PATCH", nightly, `{"target":{"http":{"`+field+`":null}}}`).want(200)
		s.do("GET", nightly, "").want(200).without("body")
		s.do("DELETE", nightly, "").want(204)
		if left := len(rows(s, store.Outlines)); left > 0 {
			t.Errorf("%d outlines are left", left)
		}
	}
}

func TestPuttingTheSameTriggerRepairsADamagedTarget(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger).want(201)
	put(s, store.Targets, &store.SealedTarget{Tenant: "acme", Trigger: "nightly", Sealed: []byte("damaged")})
	s.do("PUT", nightly, aTrigger).want(200)
	s.do("GET", nightly, "").want(200, "example.com/run")
}

func TestAPatchIsMergedAgainAfterAConcurrentWrite(t *testing.T) {
	for path, c := range map[string]struct{ ours, theirs string }{
		nightly:             {`"description":"ours"`, `"timeout":"%ds"`},
		acme:                {`"strict_rate":true`, `"weight":%d`},
		"/v1/pools/default": {`"headroom":0.5`, `"slots":%d`},
	} {
		other := newTestAPI(t)
		other.do("PUT", nightly, aTrigger).want(201)
		s, db := other.secondInstance()
		concurrentWrites := 2
		db.beforeUpdate = func() {
			if db.updates <= concurrentWrites {
				other.do("PATCH", path, "{"+fmt.Sprintf(c.theirs, 10+db.updates)+"}").want(200)
			}
		}
		s.do("PATCH", path, "{"+c.ours+"}").want(200, c.ours, fmt.Sprintf(c.theirs, 12))

		db.updates, concurrentWrites = 0, 40
		if r := s.do("PATCH", path, "{"+c.ours+"}").want(429); db.updates != 8 || r.Header().Get("Retry-After") == "" {
			t.Errorf("%s was refused after %d tries, with %v", path, db.updates, r.Header())
		}
	}
}

func TestABackfillIsCountedAgainIfItsScheduleChangesMeanwhile(t *testing.T) {
	other := newTestAPI(t)
	other.do("PUT", nightly, aTrigger).want(201)
	s, db := other.secondInstance()
	db.beforeUpdate = func() { other.do("PATCH", nightly, `{"cron":null,"every":"30m"}`).want(200) }
	s.do("POST", nightly+"/backfills", `{"from":"2027-01-01T00:00:00Z","to":"2027-01-02T00:00:00Z","reason":"x"}`).want(202, `"count":48`)
}

func TestAGrantWithdrawnMeanwhileRefusesATarget(t *testing.T) {
	other := newTestAPI(t)
	other.do("PATCH", acme, `{"grants":{"topics":["projects/some/topics/thing"]}}`).want(200)
	s, db := other.secondInstance()
	db.beforeUpdate = func() { other.do("PATCH", acme, `{"grants":null}`).want(200) }
	s.do("PUT", nightly, `{"every":"1m","target":{"pubsub":{"topic":"projects/some/topics/thing"}}}`).want(422, "not granted")
}

func TestParallelPatchesOfOneTriggerAllHold(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger).want(201)
	var sending sync.WaitGroup
	for i := range 40 {
		sending.Go(func() { s.do("PATCH", nightly, fmt.Sprintf(`{"target":{"http":{"headers":{"H%d":"v"}}}}`, i)) })
	}
	if sending.Wait(); len(s.storedTarget().HTTP.Headers) != 40 {
		t.Errorf("the headers are %v", s.storedTarget().HTTP.Headers)
	}
}

func TestTheAuditNamesASecretFieldThatChanged(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, "{"+fieldsWithSecrets+"}").want(201)
	for _, c := range []struct{ path, patch, field string }{
		{nightly, `{"target":{"http":{"headers":{"X-Key":"in-header-2"}}}}`, "target.http.headers.X-Key"},
		{nightly, `{"target":{"http":{"body":"in-body` + largeBody + `"}}}`, "target.http.body"},
		{nightly, `{"target":{"http":{"body":"in-body` + largeBody + `2"}}}`, "target.http.body"},
		{nightly, `{"target":{"http":{"url":"https://example.com/[redacted]?in-query-2"}}}`, "target.http.url"},
		{nightly, `{"target":{"http":{"url":"https://example.com/in-path-2?[redacted]"}}}`, "target.http.url"},
		{nightly, `{"on_failure":{"http":{"body_base64":"eHh4"}}}`, "on_failure.http.body_base64"},
		{acme, `{"weight":2}`, "weight"},
	} {
		s.now = s.now.Add(time.Second)
		s.do("PATCH", c.path, c.patch).want(200)
		entry := decode[wire.List[wire.AuditEntry]](s.do("GET", acme+"/audit?limit=1", "").want(200).without(secrets...).without("digest")).Items[0]
		if !slices.Equal(entry.Changed, []string{c.field}) {
			t.Errorf("%.80s changed %q", c.patch, entry.Changed)
		}
	}
}

// pages reads a whole list, and returns how many items and pages it has.
func (s *testAPI) pages(path string, maxBytes int) (items, pages int) {
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		r := s.do("GET", path+"limit=1000&cursor="+cursor, "").want(200)
		if r.Body.Len() > maxBytes {
			s.t.Errorf("a page of %s has %d bytes", path, r.Body.Len())
		}
		page := decode[wire.List[struct{}]](r)
		items, cursor = items+len(page.Items), page.Next
	}
	return items, pages
}

func TestPagesOfLargeRowsEndEarly(t *testing.T) {
	s := newTestAPI(t)
	audiences := `{"grants":{"audiences":["` + strings.Repeat(strings.Repeat("a", 2048)+`","`, 99) + `a"]}}`
	for i := range 24 {
		s.do("PUT", fmt.Sprint(acme, i), audiences).want(201)
	}
	for i := range 6 {
		s.do("PUT", fmt.Sprint(nightly, i), triggerWith(`"body":"`+strings.Repeat(largeBody, 8)+`"`)).want(201)
		s.do("PATCH", acme+"0", fmt.Sprintf(`{"weight":%d}`, 2+i)).want(200)
	}
	for path, want := range map[string]int{"/v1/tenants?": 25, acme + "/triggers?": 6, acme + "0/audit?": 7} {
		if items, pages := s.pages(path, 4<<20); items != want || pages != 2 {
			t.Errorf("%s has %d items in %d pages, want %d in 2", path, items, pages, want)
		}
	}
}

func TestTheWidestApplyIsRefusedBeforeItPassesACommitsLimits(t *testing.T) {
	s := newTestAPI(t)
	each := func(trigger string) string {
		puts := make([]string, wire.MaxApply)
		for i := range puts {
			puts[i] = fmt.Sprintf(`{"name":"t%d",%s`, i, trigger[1:])
		}
		return `{"put":[` + strings.Join(puts, ",") + `]}`
	}
	both := func(cron, fields string) string {
		to := `{"http":{"url":"https://example.com/",` + fields + `}}`
		return `{"cron":"` + cron + `","description":"` + strings.Repeat("é", 1000) + `","target":` + to + `,"on_failure":` + to + `}`
	}
	// Each of these updates writes every row that one can.
	s.do("POST", acme+"/apply", each(both("@daily", `"body":"a"`))).want(200)
	s.do("POST", acme+"/apply", each(both("@hourly", `"body":"b"`))).want(200).without("unchanged")
	s.writesNothing(func() {
		s.do("POST", acme+"/apply", each(both("@daily", `"headers":{"`+strings.Repeat("h", 9000)+`":""}`))).want(422, "32 MiB")
	})
}
