package verify

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// marksPerRead is small, since a mark holds the events of a whole commit.
const marksPerRead = 50

// minute counts from 1970.
type minute int64

func minuteOf(t time.Time) minute { return minute(t.Unix() / 60) }

func (m minute) String() string { return time.Unix(int64(m)*60, 0).UTC().Format(time.RFC3339) }

// outbox is the attempts that are yet to be counted, by tenant.
type outbox struct {
	uncounted map[string]map[minute]int64
	err       error
}

// readOutbox reads the marks of every pool, since a tenant may have moved.
func (s *step) readOutbox() *outbox {
	if s.outbox != nil {
		return s.outbox
	}
	o := &outbox{uncounted: map[string]map[minute]int64{}}
	meter := &store.CountingReader{Reader: s.snapshot, Limit: s.options.Rows}
	o.err = store.Each(findings{result: s.result}.reader(meter), store.Outbox, table.Range{Limit: marksPerRead}, func(m *store.EventBatch) {
		for _, e := range m.Decode() {
			if o.uncounted[e.Tenant] == nil {
				o.uncounted[e.Tenant] = map[minute]int64{}
			}
			o.uncounted[e.Tenant][minuteOf(e.Started)]++
			meter.Rows++
		}
	})
	s.outbox = o
	return o
}

// surplus is, for each minute, the attempts counted less those that have a row.
type surplus map[minute]int64

// surplusSum carries a surplus from step to step, for the minutes in [First, End).
// Weighted counts each attempt by its minute, so one in the wrong minute shows.
type surplusSum struct {
	First    minute `json:"first"`
	End      minute `json:"end"`
	Total    int64  `json:"total"`
	Weighted int64  `json:"weighted"`
}

func (sum *surplusSum) add(s surplus) {
	for m, n := range s {
		if m >= sum.First && m < sum.End {
			sum.Total, sum.Weighted = sum.Total+n, sum.Weighted+n*int64(m-sum.First)
		}
	}
}

// checkHistograms compares minute by minute if one snapshot takes in all the
// attempts, and otherwise by sums.
func (t *tenantCheck) checkHistograms() error {
	at, found, span := &t.at.Within, surplus{}, t.own()
	if at.Fire != nil {
		span.After = append(store.FireKey(*at.Fire)[1:], at.Attempt)
	} else if err := t.addCounted(found); err != nil {
		return err
	}
	err := resumable(t, store.Attempts, span, func(attempts []*store.Attempt) error {
		for _, a := range attempts {
			found[minuteOf(a.Started)]--
			at.Fire, at.Attempt = &a.ID, a.Number
		}
		t.result.Attempts += int64(len(attempts))
		return nil
	})
	if errors.Is(err, errStepEnded) && at.Surplus == nil {
		at.Surplus = t.settledMinutes()
	}
	if at.Surplus != nil {
		at.Surplus.add(found)
	}
	switch {
	case err != nil:
	case at.Surplus == nil:
		t.checkMinutes(found)
	default:
		t.checkSum(at.Surplus)
	}
	return err
}

func (t *tenantCheck) addCounted(to surplus) error {
	outbox := t.readOutbox()
	if outbox.err != nil {
		return outbox.err
	}
	maps.Copy(to, outbox.uncounted[t.tenant])
	return store.Each(t.r, store.Histograms, t.own(), func(h *store.Histogram) { to[minuteOf(h.Minute)] += h.Attempts })
}

// settledMinutes are those whose attempts later snapshots will agree on: none
// is still running, and none is about to expire.
func (t *tenantCheck) settledMinutes() *surplusSum {
	end := t.now
	for _, s := range t.attempts {
		end = span.Earlier(end, s.StartAt)
	}
	return &surplusSum{
		First: minuteOf(report.Horizon(t.rules, t.now).Add(t.rules.Retention/100)) + 1,
		End:   minuteOf(end.Add(-time.Minute)), // clocks differ
	}
}

func (t *tenantCheck) checkMinutes(found surplus) {
	first := minuteOf(report.Horizon(t.rules, t.now)) + 1
	for _, m := range slices.Sorted(maps.Keys(found)) {
		if m >= first && found[m] != 0 {
			t.broken(histograms, "the count of attempts in the minute from %s is off by %+d", m, found[m])
		}
	}
}

func (t *tenantCheck) checkSum(sum *surplusSum) {
	switch {
	case sum.First >= sum.End || sum.First <= minuteOf(report.Horizon(t.rules, t.now)):
		t.unchecked("histograms", "its attempts changed while they were read")
	case sum.Total != 0 || sum.Weighted != 0:
		t.broken(histograms, "the counts of attempts in the minutes from %s to %s are wrong, and off by %+d in all", sum.First, sum.End, sum.Total)
	default:
		t.note("tenant %s has too many attempts for one snapshot, so its histograms were checked from %s to %s", t.tenant, sum.First, sum.End)
	}
}
