package migrate_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/migrate/migratetest"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

func TestOldResponsesLoseTheSecretsThatTheyQuote(t *testing.T) {
	const (
		quote   = "sent kept secret, kept body and v1,K5oZfzN95Z9UVu1EsfQmfVNQhnkZ2pj9o9NDN/H/pI4="
		cleaned = "sent [redacted], kept body and [redacted]"
		hidden  = "[redacted]"
		headers = `{"target":{"http":{"headers":{"X-Token":"[redacted]"}}}}`
	)
	for name, c := range map[string]struct {
		action, before string // of a change to the trigger after its attempts
		laterEntries   int
		want           string
	}{
		"unchanged":                   {want: cleaned},
		"paused":                      {"trigger.pause", `{"paused":false}`, 250, cleaned},
		"edited, with no headers":     {"trigger.update", `{"target":{"http":{}}}`, 0, cleaned},
		"edited, with headers":        {"trigger.update", headers, 250, hidden},
		"deleted and made again":      {"trigger.delete", headers, 0, hidden},
		"changed too long ago to say": {"trigger.pause", `{"paused":false}`, 2000, hidden},
	} {
		t.Run(name, func(t *testing.T) {
			data := migratetest.Open(t, 1)
			attempts, trigger := migratetest.Rows(t, data, store.Attempts, "acme"), migratetest.Rows(t, data, store.Triggers, "acme", "minutely")[0]
			data.Update(t, func(w table.Writer) {
				for _, a := range attempts {
					a.Response = []byte(quote)
					store.Attempts.Put(w, a)
				}
				if c.action != "" {
					trigger.Updated = migratetest.Stopped
					store.Triggers.Put(w, trigger)
					store.Audit.Put(w, &store.AuditEntry{Scope: "acme", At: trigger.Updated, Action: c.action, Subject: trigger.Name, Before: c.before})
				}
				for i := range c.laterEntries {
					store.Audit.Put(w, &store.AuditEntry{Scope: "acme", At: trigger.Updated.Add(time.Second), ID: strconv.Itoa(i), Action: "trigger.run"})
				}
			})
			data.Migrate(t)
			seen := map[string]bool{}
			for _, a := range migratetest.Rows(t, data, store.Attempts, "acme") {
				want := cleaned
				if seen[a.Trigger] = true; a.Trigger == trigger.Name {
					want = c.want
				}
				if string(a.Response) != want {
					t.Errorf("%s kept %q, want %q", a.Key(), a.Response, want)
				}
			}
			if !seen[""] || !seen["once"] || !seen[trigger.Name] {
				t.Errorf("the data has attempts only of %v", seen)
			}
		})
	}
}
