package manifest

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func export(t *testing.T, api *client.Client, payloads bool) string {
	t.Helper()
	config, err := Export(t.Context(), api, ExportOptions{Payloads: payloads, Now: time.Now()})
	var text strings.Builder
	if err == nil {
		err = config.WriteYAML(&text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func mustApply(t *testing.T, api *client.Client, text string) *Plan {
	t.Helper()
	plan, err := apply(t, api, text, false)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestAnExportCopiesEndedTriggersAndFiresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
		source := virtual.New(t, virtual.Options{Start: start})
		mustApply(t, source.API, `
x-hook: &hook {jitter: 0s, time_zone: UTC, target: {http: {url: "https://example.com/hooks/hunter2?key=hunter2", body: hunter2}}}
tenants:
- name: a
  triggers:
  - {name: fired, at: 2027-03-01 12:00:05, <<: *hook}
  - {name: held, at: 2027-03-01 12:00:05, paused: true, <<: *hook}
  - {name: over, every: 4s, end_at: 2027-03-01 12:00:06, <<: *hook}
  - {name: coming, at: 2028-01-01, <<: *hook}
  - {name: quartz, cron: "0 30 17 ? * TUE#3", <<: *hook}`)
		if err := source.Store.DB.Update(t.Context(), func(w table.Writer) error {
			quartz, err := store.Triggers.Get(w, "a", "quartz")
			quartz.Schedule.Cron = "0 30 17 ? * 2#3" // as an earlier release took it
			store.Triggers.Put(w, quartz)
			return err
		}); err != nil {
			t.Fatal(err)
		}
		source.Sleep(10 * time.Second)
		if n := len(source.Calls()); n != 2 {
			t.Fatalf("%d calls before the export, want 2", n)
		}

		plain, whole := export(t, source.API, false), export(t, source.API, true)
		if strings.Contains(plain, "hunter2") {
			t.Errorf("a default export holds a secret:\n%s", plain)
		}
		for _, text := range []string{plain, whole, strings.Replace(whole, "TUE#3", "2#3", 1)} {
			if changes := mustApply(t, source.API, text).Changes; len(changes) > 0 {
				t.Errorf("applied where it came from, an export changes %+v", changes)
			}
		}

		other := virtual.New(t, virtual.Options{Start: time.Now()})
		if _, err := apply(t, other.API, plain, false); err == nil || !strings.Contains(err.Error(), "target.http.url: holds [redacted]") {
			t.Errorf("a default export on another server: %v", err)
		}
		mustApply(t, other.API, whole)
		other.Sleep(5 * time.Second)
		if _, err := other.API.ResumeTrigger(t.Context(), "a", "held"); err != nil {
			t.Fatal(err)
		}
		other.Sleep(5 * time.Second)
		if calls := other.Calls(); len(calls) > 0 {
			t.Errorf("the copy made calls: %+v", calls)
		}
		if again := export(t, other.API, true); again != strings.Replace(whole, "        paused: true\n", "", 1) {
			t.Errorf("the copy exports as\n%s\nand the source as\n%s", again, whole)
		}
		other.Verify()
	})
}

func TestAnExportKeepsTheInstantsOfAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := virtual.New(t, virtual.Options{Start: time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)})
		mustApply(t, source.API, `
x-hook: &hook {target: {http: {url: "https://example.com"}}}
tenants:
- name: a
  triggers:
  - {name: fortnightly, every: 14d, time_zone: America/New_York, <<: *hook}
  - {name: hourly, every: 1h, <<: *hook}
  - {name: never, every: 1h, end_at: "2027-01-01T00:00:00Z", <<: *hook}`)
		source.Sleep(7 * time.Second)
		text := export(t, source.API, false)
		if changes := mustApply(t, source.API, text).Changes; len(changes) > 0 {
			t.Errorf("applied where it came from, an export changes %+v", changes)
		}
		other := virtual.New(t, virtual.Options{Start: time.Now()})
		mustApply(t, other.API, text)
		for _, name := range []string{"fortnightly", "hourly"} {
			want, wantErr := source.API.Trigger(t.Context(), "a", name)
			got, err := other.API.Trigger(t.Context(), "a", name)
			if err != nil || wantErr != nil || !got.Next.Instant.Equal(want.Next.Instant) {
				t.Errorf("the copy of %s fires next at %+v (%v), and the original at %+v (%v)", name, got.Next, err, want.Next, wantErr)
			}
		}
	})
}

func TestNeedsAddToATenantAndTakeNothingAway(t *testing.T) {
	api := server(t)
	const needs = "\n- {name: a, needs: {quotas: {rate: 70, triggers: 3000, in_flight: 1}, grants: {networks: [10.2.0.0/16]}}}"
	const settings = "\n- {name: a, weight: 10, quotas: {rate: 7}, grants: {networks: [10.1.0.0/16]}}"
	mustApply(t, api, "tenants:"+settings)
	mustApply(t, api, "tenants:"+needs)
	got, err := api.Tenant(t.Context(), "a")
	want := wire.DefaultQuotas()
	want.Rate, want.Triggers = 7, 3000
	if err != nil || got.Weight != 10 || got.Quotas != want || strings.Join(got.Grants.Networks, " ") != "10.1.0.0/16 10.2.0.0/16" {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, text := range []string{needs, needs + settings, settings + needs} {
		if n := mustApply(t, api, "tenants:"+text).Count(wire.Updated); n > 0 {
			t.Errorf("%s changes the tenant again", text)
		}
	}
}
