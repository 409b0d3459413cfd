package api_test

import (
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (r response) refuses(field string) {
	r.t.Helper()
	if problem := decode[wire.Problem](r.want(422)); len(problem.Errors) != 1 || problem.Errors[0].Field != field {
		r.t.Errorf("%s: want a refusal of %s, got %s", r.request, field, r.Body)
	}
}

func TestAmbiguousCronCanBeKeptButNotGiven(t *testing.T) {
	const quartz = `"cron":"0 30 17 ? * 2#3"`
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger).want(201)
	s.writesNothing(func() {
		s.do("PUT", acme+"/triggers/new", `{`+quartz+`,`+aTarget+`}`).want(422, "MON#3", "TUE#3").refuses("cron")
		s.do("PATCH", nightly, `{"cron":"0 0 */2 * 3"}`).want(422, "0 0 */2 * +3", "0 0 1-31/2 * 3").refuses("cron")
		s.do("POST", acme+"/apply", `{"put":[{"name":"nightly",`+quartz+`,`+aTarget+`}]}`).refuses("put[0].cron")
		s.do("POST", "/v1/preview", `{`+quartz+`}`).refuses("cron")
	})

	stored := rows(s, store.Triggers)[0]
	stored.Schedule.Cron = "0 30 17 ? * 2#3"
	put(s, store.Triggers, stored)
	const words, next = `"in_words":"at 17:30 on the third Tuesday of the month (UTC)"`, "2027-03-16T17:30:00Z"
	s.do("PUT", nightly, s.do("GET", nightly, "").want(200, words, next).Body.String()).want(200)
	s.do("PATCH", nightly, `{"timeout":"1m","jitter":"0s"}`).want(200, words, next)
	s.do("POST", acme+"/apply", `{"put":[{"name":"nightly",`+quartz+`,`+aTarget+`}]}`).want(200, "updated", words)
	s.do("POST", "/v1/preview", `{"tenant":"acme","trigger":"nightly"}`).want(200, words, next)
	s.do("PATCH", nightly, `{"cron":"0 30 17 ? * 2#4"}`).refuses("cron")
}

func TestAZeroIsNeverTheDefault(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger).want(201)
	// object nests a value at a dotted path, and leaves off the outer braces.
	object := func(path, value string) string {
		return `"` + strings.ReplaceAll(path, ".", `":{"`) + `":` + value + strings.Repeat("}", strings.Count(path, "."))
	}
	s.writesNothing(func() {
		for _, zero := range []string{`"0s"`, `"0"`, `"-0.0h0m"`} {
			for _, field := range []string{"timeout", "retry.min_backoff", "retry.max_backoff", "completion.deadline", "completion.heartbeat_timeout"} {
				s.do("POST", acme+"/jobs", `{"jobs":[{`+object(field, zero)+`,`+aTarget+`}]}`).refuses("jobs[0]." + field)
				s.do("POST", acme+"/jobs", `{"jobs":[{`+aTarget+`}],"defaults":{`+object(field, zero)+`}}`).refuses("defaults." + field)
			}
			for _, field := range []string{"timeout", "retry.min_backoff", "retry.max_backoff", "completion.deadline", "catch_up.window", "every"} {
				trigger := `"cron":"@daily",` + object(field, zero) + `,` + aTarget
				s.do("PUT", nightly, `{`+trigger+`}`).refuses(field)
				s.do("PATCH", nightly, `{`+object(field, zero)+`}`).refuses(field)
				s.do("POST", acme+"/apply", `{"put":[{"name":"a",`+trigger+`}]}`).refuses("put[0]." + field)
			}
			s.do("POST", acme+"/keys", `{"name":"ci","role":"viewer","expires_in":`+zero+`}`).refuses("expires_in")
		}
		for _, field := range []string{"weight", "quotas.triggers", "quotas.rate", "quotas.in_flight", "quotas.backfill", "quotas.waiting"} {
			s.do("PUT", acme, `{`+object(field, "0")+`}`).refuses(field)
			s.do("PATCH", acme, `{`+object(field, "0")+`}`).refuses(field)
		}
		s.do("PATCH", nightly, `{"timeout":"0.1ns"}`).want(422)
	})
	s.do("PATCH", nightly, `{"jitter":"0s","timeout":"0h0.5m0s"}`).want(200, `"jitter":"0s"`, `"timeout":"30s"`)
}

func TestACopyOfAFiredOneOffIsSavedAsEnded(t *testing.T) {
	s := newTestAPI(t)
	apply := func(fields string) response {
		return s.do("POST", acme+"/apply", `{"put":[{"name":"nightly",`+fields+`,`+aTarget+`}]}`)
	}
	apply(`"at":"2027-01-01T00:00:00Z"`).refuses("put[0].at")
	apply(`"at":"2028-01-01T00:00:00Z","ended":true`).refuses("put[0].ended")
	apply(`"cron":"@daily","ended":true`).refuses("put[0].ended")
	apply(`"at":"2027-01-01T00:00:00Z","ended":true`).want(200, "created")
	if state := decode[wire.Trigger](s.do("GET", nightly, "")).State(); state != "ended" {
		t.Errorf("the trigger is %s", state)
	}
	s.do("GET", acme+"/fires", "").want(200, `"items":[]`)
}
