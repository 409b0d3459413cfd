package report

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Shares sets each tenant's weight beside its demand, use and waiting over a
// period, by default the last day, and lists the top that most need a look.
func (s Service) Shares(ctx context.Context, pool string, w Window, top int) (wire.ShareReport, error) {
	top, err := checkTop(top)
	if err := cmp.Or(err, w.check()); err != nil {
		return wire.ShareReport{}, err
	}
	return viewPool(ctx, s, pool, func(v poolView) (wire.ShareReport, error) {
		w, uses, err := v.uses(w.kept(s.Books.Rules, v.now, day))
		if err != nil {
			return wire.ShareReport{}, err
		}
		all, err := v.standings()
		report := shareReport(v.pool, w, all, uses)
		report.Tenants = report.Tenants[:min(top, len(report.Tenants))]
		return report, err
	})
}

// uses sums up the whole hours that a window touches. The window that it
// returns starts with the pool's first attempt in them, so that the time before
// a pool was in use does not thin out the means.
func (v poolView) uses(w Window) (Window, map[string]*store.Use, error) {
	w.From, w.To = w.From.Truncate(time.Hour), earlier(w.To.Add(time.Hour-1).Truncate(time.Hour), v.now)
	span := table.Range{Prefix: table.Key{v.pool.Name}, From: table.Key{w.From}, Before: table.Key{w.To}}
	uses := map[string]*store.Use{}
	err := store.Each(v.r, store.Uses, span, func(u *store.Use) {
		if sum := uses[u.Tenant]; sum != nil {
			lateness.AddUse(sum, u)
		} else {
			uses[u.Tenant] = u
		}
	})
	if err != nil {
		return w, nil, err
	}
	span.Prefix, span.Limit = table.Key{store.PoolScope(v.pool.Name)}, 1
	first, err := store.Histograms.Scan(v.r, span)
	if len(first) > 0 {
		w.From = first[0].Minute
	}
	return w, uses, err
}

func shareReport(pool *store.Pool, w Window, all []standing, uses map[string]*store.Use) wire.ShareReport {
	seconds := max(w.To.Sub(w.From).Seconds(), 1)
	shares := make([]share, len(all))
	var busyWeight, slotSeconds float64
	for i, s := range all {
		shares[i] = share{standing: s, use: cmp.Or(uses[s.tenant.Name], &store.Use{}), seconds: seconds}
		slotSeconds += shares[i].use.SlotSeconds
		if shares[i].busy() {
			busyWeight += s.tenant.Weight
		}
	}
	contended := false
	for i := range shares {
		s := &shares[i]
		// An idle tenant is measured by what it would get on joining the others.
		if s.fraction = s.tenant.Weight / (busyWeight + s.tenant.Weight); s.busy() {
			s.fraction = s.tenant.Weight / busyWeight
		}
		contended = contended || s.outgrewWeight()
	}
	report := wire.ShareReport{
		Pool: pool.Name, From: w.From, To: w.To, Slots: pool.Slots, TenantCount: len(all),
		Utilisation: fraction(slotSeconds, seconds*float64(pool.Slots)), Tenants: make([]wire.TenantShare, len(all)),
	}
	for i, s := range shares {
		report.Tenants[i] = wire.TenantShare{
			Tenant: s.tenant.Name, Weight: s.tenant.Weight, WeightShare: fraction(s.fraction, 1),
			UseShare: fraction(s.use.SlotSeconds, slotSeconds), Demand: hundredths(s.meanDemand()),
			MeanSlots: hundredths(s.use.SlotSeconds / seconds), Attempts: s.use.Attempts, Succeeded: s.use.Succeeded,
			MeanCall: rounded(duration(s.meanCall())), MeanWait: rounded(duration(s.meanWait())),
			Waiting: s.waiting(), Backlog: s.arrears(), Flags: s.flags(contended),
		}
		report.Flagged += min(len(report.Tenants[i].Flags), 1)
	}
	slices.SortStableFunc(report.Tenants, func(a, b wire.TenantShare) int {
		return cmp.Or(cmp.Compare(min(len(b.Flags), 1), min(len(a.Flags), 1)),
			cmp.Compare(b.UseShare, a.UseShare), cmp.Compare(b.Attempts, a.Attempts))
	})
	return report
}

// share is one tenant over the period of a report.
type share struct {
	standing
	use     *store.Use
	seconds float64
	// fraction is the part of the pool that its weight earns among the busy tenants.
	fraction float64
}

func (s *share) busy() bool { return s.use.Attempts > 0 || s.held() > 0 || s.waiting() > 0 }

func (s *share) slots() float64 { return s.fraction * float64(s.pool.Slots) }

func (s *share) meanCall() float64 { return s.use.SlotSeconds / float64(max(s.use.Attempts, 1)) }

func (s *share) meanWait() float64 {
	return s.use.WaitSeconds / float64(max(s.use.Attempts-s.use.CatchUp, 1))
}

// meanDemand is, by Little's law, the mean number of attempts running or overdue.
func (s *share) meanDemand() float64 { return (s.use.SlotSeconds + s.use.WaitSeconds) / s.seconds }

func (s *share) arrears() int64 { return s.counter.Backlog + s.counter.Waiting(fair.CatchUp) }

func duration(seconds float64) time.Duration { return time.Duration(min(seconds*1e9, 1<<62)) }

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }

func fraction(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(part/whole*1e4) / 1e4
}
