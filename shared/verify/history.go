package verify

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/report"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// minute counts from 1970.
type minute int64

func minuteOf(t time.Time) minute { return minute(t.Unix() / 60) }

// readOutbox reads the marks of every pool, since a tenant may have moved.
func (p *poolCheck) readOutbox() error {
	p.uncounted = map[string]map[minute]int64{}
	return store.Each(p.r, store.Outbox, table.Range{}, func(m *store.Mark) {
		for _, e := range lateness.Events(m) {
			if p.uncounted[e.Tenant] == nil {
				p.uncounted[e.Tenant] = map[minute]int64{}
			}
			p.uncounted[e.Tenant][minuteOf(e.Started)]++
		}
	})
}

func (t *tenantCheck) checkHistograms() error {
	// surplus is, for each minute, the attempts counted less those that have a row.
	surplus := map[minute]int64{}
	maps.Copy(surplus, t.uncounted[t.tenant])
	err := cmp.Or(
		store.Each(t.r, store.Histograms, t.own(), func(h *store.Histogram) { surplus[minuteOf(h.Minute)] += h.Attempts }),
		store.Each(t.r, store.Attempts, t.own(), func(a *store.Attempt) {
			t.result.Attempts++
			surplus[minuteOf(a.Started)]--
		}))
	first := minuteOf(report.Horizon(t.rules, t.now)) + 1
	for _, m := range slices.Sorted(maps.Keys(surplus)) {
		if m >= first && surplus[m] != 0 {
			t.broken(histograms, "the count of attempts in the minute from %s is off by %+d",
				time.Unix(int64(m)*60, 0).UTC().Format(time.RFC3339), surplus[m])
		}
	}
	return err
}

func (t *tenantCheck) checkLedgers() error {
	accounts, err := report.OpenAccounts(t.r, t.tenant, t.mail, t.now)
	if err != nil {
		return err
	}
	for trigger := ""; ; {
		if trigger, err = accounts.NextTrigger(trigger); trigger == "" {
			return err
		}
		t.result.Triggers++
		l, err := accounts.Ledger(trigger, report.Window{From: report.Horizon(t.rules, t.now), To: t.now})
		switch _, damaged := errors.AsType[report.ScheduleError](err); {
		case damaged:
			t.broken(readable, "%v", err)
		case err != nil:
			return err
		case !l.Balanced:
			t.broken(ledger, "trigger %s had %d instants due, but %d succeeded, %d failed, %d were cancelled, %d were skipped, %d wait and %d run",
				trigger, l.Due, l.Succeeded, l.Failed, l.Cancelled, l.Skipped, l.Waiting, l.Running)
		}
	}
}
