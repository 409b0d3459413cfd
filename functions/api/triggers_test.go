package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const fieldsWithSecrets = `"cron":"@daily",
	"target":{"http":{"url":"https://example.com/in-path?token=in-query","headers":{"X-Key":"in-header"},"body":"in-body"}},
	"on_failure":{"http":{"url":"https://example.com/tell","body_base64":"aW4tYmluYXJ5"}}`

var secrets = []string{"in-path", "in-query", "in-header", "in-body", "aW4tYmluYXJ5"}

func (s *testAPI) storedTarget() target.Target {
	t, err := store.OpenTarget(s.config.Service.Sealer, "acme", rows(s, store.Targets, "acme", "nightly")[0].Sealed)
	check(s.t, err)
	return t
}

func TestATriggerFromCreationToDeletion(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly+"?reason=launch", aTrigger).want(201,
		`"jitter":"1m"`, `"attempts":8`, `"overlap":"allow"`, `"policy":"all"`, `"instant":"2027-03-01T13:00:00Z"`, `0s\" to fire`)
	s.writesNothing(func() {
		s.do("PUT", nightly, aTrigger).want(200)
		s.do("PATCH", nightly, `{"timeout":"180s"}`).want(200)
		s.do("POST", nightly+"/resume", "").want(200)
	})
	s.now = s.now.Add(time.Second)
	s.do("POST", nightly+"/pause", `{"reason":"incident"}`).want(200, `"paused":true`).without(`"next"`)
	s.now = s.now.Add(time.Second)
	s.do("PUT", nightly, `{"every":"1h",`+aTarget+`}`).want(200, `"paused":true`).without("cron")
	s.now = s.now.Add(time.Second)
	s.do("PATCH", nightly, `{"every":null,"cron":"@daily","paused":false,"retry":{"min_backoff":"20m"}}`).
		want(200, `"instant":"2027-03-02T00:00:00Z"`, `"max_backoff":"20m"`, "example.com/run")
	s.now = s.now.Add(time.Second)
	s.do("DELETE", nightly, "").want(204)
	s.do("GET", nightly, "").want(404)

	var got []string
	for _, e := range rows(s, store.Audit, "acme") {
		if e.Subject == "nightly" {
			got = append(got, e.Actor+" "+e.Action+" "+e.Why)
		}
	}
	want := []string{"admin trigger.delete ", "admin trigger.update ", "admin trigger.update ", "admin trigger.pause incident", "admin trigger.create launch"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNextIsTheFirstInstantThatIsNotDue(t *testing.T) {
	s := newTestAPI(t)
	next := decode[wire.Trigger](s.do("PUT", nightly, aTrigger).want(201)).Next
	if next.Smear <= 0 || next.Due.Sub(next.Instant) != next.Smear.Std() {
		t.Fatalf("next = %+v", next)
	}
	preview := decode[wire.Preview](s.do("POST", "/v1/preview", `{"tenant":"acme","trigger":"nightly"}`).want(200))
	if len(preview.Due) != 10 || !preview.Due[0].Equal(next.Due) {
		t.Errorf("preview %v disagrees with %+v", preview.Due, next)
	}
	s.now = next.Due.Add(-time.Millisecond)
	s.do("GET", nightly, "").want(200, `"instant":"2027-03-01T13:00:00Z"`)
	s.now = next.Due
	s.do("GET", nightly, "").want(200, `"instant":"2027-03-01T14:00:00Z"`)
	s.do("PATCH", nightly, `{"jitter":"0s"}`).want(200, `"due":"2027-03-01T14:00:00Z"`).without("note")
}

func TestPreview(t *testing.T) {
	s := newTestAPI(t)
	s.do("POST", "/v1/preview", `{"cron":"30 1 * * *","time_zone":"Europe/London","after":"2027-03-27T01:30:00Z","count":2}`).
		want(200, `"instants":["2027-03-28T01:00:00Z","2027-03-29T00:30:00Z"]`, "jitter")
	s.do("POST", "/v1/preview", `{"every":"90s","jitter":"0s","count":1}`).want(200, `"due":["2027-03-01T12:31:30Z"]`)
	s.do("POST", "/v1/preview", `{"at":"2020-01-01T00:00:00Z"}`).want(200, `"instants":[]`)
}

func TestConditionalWrites(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger, "If-Match", "*").want(412)
	first := s.do("PUT", nightly, aTrigger, "If-None-Match", "*").want(201).Header().Get("ETag")
	s.do("PUT", nightly, aTrigger, "If-None-Match", "*").want(412)
	second := s.do("PATCH", nightly, `{"description":"x"}`, "If-Match", first).want(200).Header().Get("ETag")
	for _, stale := range []string{first, "nonsense"} {
		s.do("PUT", nightly, aTrigger, "If-Match", stale).want(412)
		s.do("DELETE", nightly, "", "If-Match", stale).want(412)
	}
	s.do("DELETE", nightly, "", "If-Match", first+", W/"+second).want(204)
}

func TestSecretsAreHiddenAndSurviveARoundTrip(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, "{"+fieldsWithSecrets+"}").want(201).without("in-header")
	original, viewer := s.storedTarget(), s.key("acme", wire.Viewer)
	s.as(viewer, "GET", acme+"/triggers", "").want(200).without(secrets...)
	for _, read := range []response{
		s.do("GET", nightly, "").want(200, "in-body", "in-query").without("in-header"),
		s.as(viewer, "GET", nightly, "").want(200).without(secrets...),
	} {
		s.writesNothing(func() { s.do("PUT", nightly, read.Body.String()).want(200) })
		s.do("PUT", nightly, strings.Replace(read.Body.String(), "@daily", "@hourly", 1)).want(200)
		s.do("PATCH", nightly, `{"cron":"@daily"}`).want(200)
		if diff := cmp.Diff(original.HTTP.Headers, s.storedTarget().HTTP.Headers); diff != "" || s.storedTarget().HTTP.Body != "in-body" {
			t.Fatalf("the target changed: %+v", s.storedTarget().HTTP)
		}
	}
	s.do("PATCH", nightly, `{"target":{"http":{"headers":{"X-Key":null,"X-New":"in-header"}}}}`).want(200, "X-New").without("X-Key")
	s.do("DELETE", nightly, "").want(204)
	s.do("GET", acme+"/audit", "").want(200, "example.com/[redacted]?[redacted]").without(secrets...)
}

func TestTheTriggerQuota(t *testing.T) {
	s := newTestAPI(t)
	s.do("PATCH", acme, `{"quotas":{"triggers":1}}`).want(200)
	s.do("PUT", nightly, aTrigger).want(201)
	another := `"put":[{"name":"another",` + aTrigger[1:] + `]`
	s.writesNothing(func() {
		s.do("PUT", acme+"/triggers/another", aTrigger).want(409, "quotas.triggers", `"limit":1`)
		s.do("POST", acme+"/apply", `{"dry_run":true,`+another+`}`).want(409, "put[0]", `"count":2`)
	})
	s.do("POST", acme+"/apply", `{"delete":["nightly"],`+another+`}`).want(200)
}

func TestApplyReportsChangesWithoutSecrets(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, "{"+fieldsWithSecrets+"}").want(201)
	s.do("PUT", acme+"/triggers/same", aTrigger).want(201)
	s.do("PUT", acme+"/triggers/old", aTrigger).want(201)
	changed := strings.NewReplacer("in-header", "in-header-2", "@daily", "@weekly", "aW4tYmluYXJ5", "aW4tYmluYXJ5eHh4").Replace(fieldsWithSecrets)
	request := `"put":[{"name":"nightly",` + changed + `},{"name":"same",` + aTrigger[1:] + `,{"name":"new",` + aTrigger[1:] + `],"delete":["old","gone"]}`
	const want = `"triggers":[{"name":"nightly","effect":"updated","fields":[{"field":"cron","before":"@daily","after":"@weekly"},` +
		`{"field":"on_failure.http.body_base64","before":"[redacted]","after":"[redacted]"},` +
		`{"field":"target.http.headers.X-Key","before":"[redacted]","after":"[redacted]"}],"in_words":"at 00:00 on Sunday (UTC)"},{"name":"same","effect":"unchanged"},` +
		`{"name":"new","effect":"created","in_words":"at minute 0 of every hour (UTC)"},{"name":"old","effect":"deleted"},{"name":"gone","effect":"unchanged"}]`

	s.writesNothing(func() { s.do("POST", acme+"/apply", `{"dry_run":true,`+request).want(200, want) })
	s.do("POST", acme+"/apply", "{"+request).want(200, want)
	if got := s.storedTarget().HTTP.Headers["X-Key"]; got != "in-header-2" {
		t.Errorf("the stored header is %q", got)
	}
	s.writesNothing(func() { s.do("POST", acme+"/apply", "{"+request).want(200).without("updated", "created", "deleted") })
}

func TestTheLargestApplyFitsACommitAndIsPaged(t *testing.T) {
	s := newTestAPI(t)
	var names, puts []string
	for i := range wire.MaxApply {
		names = append(names, fmt.Sprintf("t%03d", i))
		puts = append(puts, `{"name":"`+names[i]+`",`+aTrigger[1:])
	}
	request := `{"put":[` + strings.Join(puts, ",") + `]}`
	s.do("POST", acme+"/apply", request).want(200)
	s.do("POST", acme+"/apply", strings.ReplaceAll(request, "0 * *", "5 * *")).want(200).without("unchanged")

	var listed []string
	for cursor, pages := "", 1; ; pages++ {
		page := decode[wire.List[wire.Trigger]](s.do("GET", acme+"/triggers?limit=250&cursor="+cursor, "").want(200))
		for _, trigger := range page.Items {
			listed = append(listed, trigger.Name)
		}
		if cursor = page.Next; cursor == "" {
			if pages != 2 || !slices.Equal(names, listed) {
				t.Errorf("listed %d triggers in %d pages", len(listed), pages)
			}
			return
		}
	}
}

func BenchmarkPutTrigger(b *testing.B) {
	s := newTestAPI(b)
	s.do("PATCH", acme, `{"quotas":{"triggers":1000000000}}`).want(200)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s.do("PUT", fmt.Sprint(nightly, i), aTrigger).want(201)
	}
}

func TestAnEditorCannotSendStoredHeadersElsewhere(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, "{"+fieldsWithSecrets+"}").want(201)
	editor := s.key("acme", wire.Editor)
	moved := strings.ReplaceAll(s.as(editor, "GET", nightly, "").want(200).Body.String(), "example.com", "example.org")
	s.writesNothing(func() {
		s.as(editor, "PUT", nightly, moved).want(422, "target.http.headers.X-Key")
		s.as(editor, "PATCH", nightly, `{"target":{"http":{"url":"https://example.org/"}}}`).want(422, "target.http.headers.X-Key")
	})
	s.as(editor, "PATCH", nightly, `{"target":{"http":{"url":"https://example.com/other"}}}`).want(200)
	if got := s.storedTarget().HTTP.Headers["X-Key"]; got != "in-header" {
		t.Errorf("after a change of path the header is %q", got)
	}
	s.as(editor, "PATCH", nightly, `{"target":{"http":{"url":"https://example.org/","headers":{"X-Key":"new"}}}}`).want(200)
}
