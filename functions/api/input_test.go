package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestBadInputNamesItsFieldAndChangesNothing(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger).want(201)
	with := func(fields string) string { return `{` + fields + `,` + aTarget + `}` }
	const fresh, jobs, backfills = acme + "/triggers/fresh", acme + "/jobs", nightly + "/backfills"
	for _, c := range []struct {
		method, path, body string
		status             int
		field              string
	}{
		{"PUT", fresh, `{"cron": hunter2`, 400, "body"},
		{"PUT", fresh, "{\"description\":\"\xff\"}", 400, "body"},
		{"PUT", fresh, ``, 400, ""},
		{"PUT", fresh, `[]`, 422, "body"},
		{"PUT", fresh, with(`"description":"` + strings.Repeat("x", 4<<20) + `"`), 413, ""},
		{"PUT", fresh, `{"cron":"@daily"}`, 422, "target"},
		{"PUT", fresh, with(`"cron":"@daily","colour":"hunter2"`), 422, "colour"},
		{"PUT", fresh, with(`"Cron":"@daily"`), 422, "Cron"},
		{"PUT", fresh, with(`"cron":"61 * * * *"`), 422, "cron"},
		{"PUT", fresh, with(`"cron":"@daily","time_zone":"Mars/Base"`), 422, "time_zone"},
		{"PUT", fresh, with(`"every":"soon"`), 422, "every"},
		{"PUT", fresh, with(`"every":60`), 422, "every"},
		{"PUT", fresh, with(`"at":"tomorrow"`), 422, "at"},
		{"PUT", fresh, with(`"at":"2020-01-01T00:00:00Z"`), 422, "at"},
		{"PUT", fresh, with(`"every":"1m","jitter":"some"`), 422, "jitter"},
		{"PUT", fresh, with(`"every":"1m","timeout":"30m"`), 422, "timeout"},
		{"PUT", fresh, with(`"every":"1m","retry":{"attempts":0}`), 422, "retry.attempts"},
		{"PUT", fresh, with(`"every":"1m","overlap":"maybe"`), 422, "overlap"},
		{"PUT", fresh, with(`"every":"1m","catch_up":{"window":"-1h"}`), 422, "catch_up.window"},
		{"PUT", fresh, with(`"every":"1m","on_failure":{}`), 422, "on_failure"},
		{"PUT", fresh, `{"every":"1m","target":{"http":{"url":"ftp://example.com"}}}`, 422, "target.http.url"},
		{"PUT", fresh, `{"every":"1m","target":{"http":{"url":"https://example.com","headers":{"K":"[redacted]"}}}}`, 422, "target.http.headers.K"},
		{"PUT", fresh, `{"every":"1m","target":{"pubsub":{"topic":"projects/some/topics/thing"}}}`, 422, "target.pubsub.topic"},
		{"PUT", acme + "/triggers/a~b", aTrigger, 422, "name"},
		{"PUT", "/v1/tenants/none/triggers/a", aTrigger, 404, ""},
		{"PATCH", nightly, `{"target":null}`, 422, "target"},
		{"PATCH", nightly, `{"retry":{"tries":3}}`, 422, "retry.tries"},
		{"PATCH", nightly, `{"evry":null}`, 422, "evry"},
		{"PATCH", nightly, `{"every":"1m"}`, 422, "every"},
		{"PATCH", nightly, `null`, 422, "body"},
		{"PATCH", fresh, `{}`, 404, ""},
		{"PUT", acme, `{"weight":0}`, 422, "weight"},
		{"PATCH", acme, `{"quotas":{"rate":-1}}`, 422, "quotas.rate"},
		{"PATCH", acme, `{"pool":"none"}`, 422, "pool"},
		{"PATCH", acme, `{"suspended":true}`, 422, "suspended"},
		{"PATCH", acme, `{"grants":{"networks":["wide"]}}`, 422, "grants.networks[0]"},
		{"PATCH", acme, `{"members":{"a@example.com":"administrator"}}`, 422, "members.a@example.com"},
		{"PATCH", acme, `{"members":{"ada":"viewer"}}`, 422, "members"},
		{"POST", acme + "/resume", `{}`, 422, "backlog"},
		{"PUT", "/v1/pools/Big_Pool", `{}`, 422, "pool"},
		{"PUT", "/v1/pools/big", `{"slots":0}`, 422, "slots"},
		{"PUT", "/v1/pools/big", `{"headroom":10}`, 422, "headroom"},
		{"POST", acme + "/keys", `{"name":"x","role":"viewer","expires":"2020-01-01T00:00:00Z"}`, 422, "expires"},
		{"POST", backfills, `{"from":"2027-01-01T00:00:00Z","to":"2027-01-02T00:00:00Z"}`, 422, "reason"},
		{"POST", backfills, `{"from":"2027-01-01T00:00:00Z","to":"2028-01-01T00:00:00Z","reason":"x"}`, 422, "to"},
		{"POST", backfills, `{"from":"2027-01-02T00:00:00Z","to":"2027-01-01T00:00:00Z","reason":"x"}`, 422, "to"},
		{"POST", acme + "/redrives", `{"trigger":"none"}`, 404, ""},
		{"POST", acme + "/fires/nonsense/cancel", ``, 422, "key"},
		{"POST", jobs, `{"jobs":[]}`, 422, "jobs"},
		{"POST", jobs, `{"jobs":[` + strings.Repeat(`{},`, 1000) + `{}]}`, 422, "jobs"},
		{"POST", jobs, `{"jobs":[` + with(`"id":"a"`) + `,{"id":"b"}]}`, 422, "jobs[1].target"},
		{"POST", jobs, with(`"jobs":[{}]`), 422, "target"},
		{"POST", jobs, `{"jobs":[{"id":"a"},{"id":"a"}],"defaults":{` + aTarget + `}}`, 422, "jobs[1].id"},
		{"POST", jobs, `{"jobs":[` + with(`"at":"9999-01-01T00:00:00Z"`) + `]}`, 422, "jobs[0].at"},
		{"POST", jobs, `{"jobs":[{}],"defaults":` + with(`"timeout":"1h"`) + `}`, 422, "defaults.timeout"},
		{"POST", jobs, `{"jobs":[` + strings.Repeat(`{},`, 999) + `{}],"defaults":{"target":{"http":{"url":"https://example.com","body":"` +
			strings.Repeat("x", 40<<10) + `"}}}}`, 422, "jobs"},
		{"POST", acme + "/apply", `{"put":[` + with(`"name":"a","every":"1m"`) + `,` + with(`"name":"b","cron":"x"`) + `]}`, 422, "put[1].cron"},
		{"POST", acme + "/apply", `{"put":[` + with(`"name":"a","every":"1m"`) + `],"delete":["a"]}`, 422, "delete[0]"},
		{"POST", "/v1/preview", `{"cron":"@daily","count":1001}`, 422, "count"},
		{"GET", acme + "/triggers?limt=1", ``, 422, "limt"},
		{"GET", acme + "/triggers?limit=0", ``, 422, "limit"},
		{"GET", acme + "/triggers?limit=1&limit=2", ``, 422, "limit"},
		{"GET", acme + "/triggers?cursor=!", ``, 422, "cursor"},
		{"GET", acme + "/triggers?limit=%zz", ``, 400, ""},
		{"GET", "/v1/nothing", ``, 404, ""},
		{"POST", nightly, ``, 405, ""},
	} {
		t.Run(fmt.Sprintf("%s %s %.40q", c.method, c.path, c.body), func(t *testing.T) {
			s.t = t
			s.writesNothing(func() {
				r := s.do(c.method, c.path, c.body).want(c.status).without("hunter2")
				p := decode[wire.Problem](r)
				if got := r.Header().Get("Content-Type"); got != "application/problem+json" || p.Status != c.status || p.Detail == "" {
					t.Errorf("not a problem: %s %s", got, r.Body)
				}
				if c.field != "" && (len(p.Errors) == 0 || p.Errors[0].Field != c.field || !strings.HasPrefix(p.Detail, c.field)) {
					t.Errorf("want the field %s in %s", c.field, r.Body)
				}
			})
		})
	}
}

func TestWhatCurlAndEditorsSendIsRead(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, "\uFEFF"+aTrigger, "Content-Type", "application/x-www-form-urlencoded", "Accept", "text/html").want(201)
	s.do("PATCH", nightly, "\uFEFF\n {\"timeout\":\"90s\"}", "Content-Type", "text/plain").want(200, `"timeout":"1m30s"`)
	s.do("POST", nightly+"/pause", "").want(200, `"paused":true`)
	s.do("POST", acme+"/signing-secrets", "{}").want(201)
}
