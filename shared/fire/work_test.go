package fire_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func parseWork(t *testing.T, text string) (w fire.Work) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &w); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestDefaultsAreSpeltOutOnACopy(t *testing.T) {
	w := parseWork(t, `{"concurrency": {"key": "db"}, "completion": {}}`)
	got, err := json.Marshal(w.WithDefaults())
	want := `{"timeout":"3m","retry":{"attempts":8,"min_backoff":"5s","max_backoff":"10m"},` +
		`"concurrency":{"key":"db","limit":1},"completion":{"heartbeat_timeout":"1m","deadline":"1h"}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if w.Concurrency.Limit != 0 || w.Completion.Deadline != 0 {
		t.Errorf("the original became %+v, %+v", w.Concurrency, w.Completion)
	}
}

func TestValidationNamesTheFieldAtFault(t *testing.T) {
	for text, field := range map[string]string{
		`{}`:                                  "",
		`{"timeout": "29m"}`:                  "",
		`{"retry": {"attempts": 100}}`:        "",
		`{"retry": {"min_backoff": "1h"}}`:    "",
		`{"retry": {"max_backoff": "1s"}}`:    "",
		`{"retry": {"statuses": [300, 599]}}`: "",
		`{"completion": {"deadline": "24h"}}`: "",

		`{"timeout": "29m1s"}`:                                  "timeout",
		`{"timeout": "-1s"}`:                                    "timeout",
		`{"retry": {"attempts": 101}}`:                          "retry.attempts",
		`{"retry": {"attempts": -1}}`:                           "retry.attempts",
		`{"retry": {"statuses": [204]}}`:                        "retry.statuses",
		`{"retry": {"statuses": [600]}}`:                        "retry.statuses",
		`{"retry": {"min_backoff": "-1s"}}`:                     "retry.min_backoff",
		`{"retry": {"min_backoff": "25h"}}`:                     "retry.min_backoff",
		`{"retry": {"max_backoff": "-1s"}}`:                     "retry.max_backoff",
		`{"retry": {"max_backoff": "25h"}}`:                     "retry.max_backoff",
		`{"retry": {"min_backoff": "9s", "max_backoff": "8s"}}`: "retry.max_backoff",
		`{"concurrency": {}}`:                                   "concurrency.key",
		`{"concurrency": {"key": "a/b"}}`:                       "concurrency.key",
		`{"concurrency": {"key": "db", "limit": -1}}`:           "concurrency.limit",
		`{"completion": {"heartbeat_timeout": "999ms"}}`:        "completion.heartbeat_timeout",
		`{"completion": {"deadline": "24h1s"}}`:                 "completion.deadline",
	} {
		if err := parseWork(t, text).Validate(); fieldOf(err) != field || (err == nil) != (field == "") {
			t.Errorf("%s: error %v, want field %q", text, err, field)
		}
	}
}

func TestSmearIsReportedBesideLatenessAndNeverInsideIt(t *testing.T) {
	due := instant.Add(40 * time.Second)
	for name, c := range map[string]struct {
		event           fire.Event
		lateness, smear time.Duration
	}{
		"a scheduled fire":    {fire.Event{Trigger: "t", Class: fire.OnTime, Started: due.Add(time.Second)}, time.Second, 40 * time.Second},
		"a clock that is off": {fire.Event{Trigger: "t", Class: fire.OnTime, Started: due.Add(-time.Second)}, 0, 40 * time.Second},
		"a retry":             {fire.Event{Trigger: "t", Class: fire.Retry, Started: due.Add(time.Second)}, time.Second, 0},
		"a job for the past":  {fire.Event{Class: fire.OnTime, Started: due}, 0, 0},
	} {
		c.event.Instant, c.event.Due = instant, due
		if lateness, smear := c.event.Lateness(), c.event.Smear(); lateness != c.lateness || smear != c.smear {
			t.Errorf("%s: lateness %s and smear %s, want %s and %s", name, lateness, smear, c.lateness, c.smear)
		}
	}
}
