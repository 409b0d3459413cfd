package console

import (
	"fmt"
	"math"
	"slices"

	"github.com/fairlane-scheduler/fairlane/functions/api/console/chart"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func laneBar(whole float64, lanes []wire.LaneStatus, tip string) chart.Bar {
	parts := make([]chart.Part, len(lanes))
	for i, l := range lanes {
		parts[i] = chart.Part{Style: l.Lane, Value: float64(l.InFlight)}
		tip += fmt.Sprintf("\n%s: %s in flight, %s waiting", l.Lane, count(l.InFlight), count(l.Waiting))
	}
	bar := chart.Stack(whole, parts...)
	bar.Tip = tip
	return bar
}

// slotBar is a pool's slots by lane, marked with the ceilings of its tiers.
func slotBar(s wire.PoolStatus) chart.Bar {
	bar := laneBar(float64(s.Slots), s.Lanes, fmt.Sprintf("%s of %s slots in use", count(s.InFlight), count(s.Slots)))
	for _, t := range s.Tiers {
		bar.Marks = append(bar.Marks, chart.Tick{At: chart.Of(float64(t.Ceiling), float64(s.Slots)), Label: t.Tier})
	}
	return bar
}

// bars are the rows of a table, drawn against one axis.
type bars struct {
	Axis []chart.Tick
	Rows []chart.Bar
}

// tenantBars sets the slots that each tenant holds against those it is entitled to.
func tenantBars(s wire.PoolStatus) (b bars) {
	var most float64
	for _, t := range s.Tenants {
		most = max(most, float64(t.InFlight), t.Entitled)
	}
	if 4*most >= float64(s.Slots) { // an axis that stands still while the pool is busy
		most = max(most, float64(s.Slots))
	}
	most, b.Axis = chart.Axis(most)
	for _, t := range s.Tenants {
		bar := laneBar(most, t.Lanes, fmt.Sprintf("%s holds %s, and is entitled to %.1f", t.Tenant, count(t.InFlight), t.Entitled))
		if t.Entitled > 0 {
			bar.Marks = []chart.Tick{{At: chart.Of(t.Entitled, most)}}
		}
		b.Rows = append(b.Rows, bar)
	}
	return b
}

// shareBars sets each tenant's share of the use against its share of the weight.
func shareBars(r wire.ShareReport) (b bars) {
	var most float64
	for _, t := range r.Tenants {
		most = max(most, t.UseShare, t.WeightShare)
	}
	most, b.Axis = chart.Axis(math.Ceil(100 * most))
	for i := range b.Axis {
		b.Axis[i].Label += "%"
	}
	for _, t := range r.Tenants {
		bar := chart.Stack(most, chart.Part{Style: "on-time", Value: 100 * t.UseShare})
		bar.Marks = []chart.Tick{{At: chart.Of(100*t.WeightShare, most)}}
		bar.Tip = fmt.Sprintf("%s\n%.1f%% of the slot-time used\n%.1f%% of the weight", t.Tenant, 100*t.UseShare, 100*t.WeightShare)
		b.Rows = append(b.Rows, bar)
	}
	return b
}

type tally struct {
	state string
	n     int64
}

func stateBar(whole int64, tip string, tallies ...tally) chart.Bar {
	parts := make([]chart.Part, len(tallies))
	for i, t := range tallies {
		if parts[i] = (chart.Part{Style: t.state, Value: float64(t.n)}); t.n > 0 {
			tip += "\n" + count(t.n) + " " + t.state
		}
	}
	bar := chart.Stack(float64(whole), parts...)
	bar.Tip = tip
	return bar
}

func batchBar(b wire.Batch) chart.Bar {
	return stateBar(b.Count, count(b.Remaining)+" of "+count(b.Count)+" remain",
		tally{"succeeded", b.Succeeded}, tally{"failed", b.Failed}, tally{"cancelled", b.Cancelled}, tally{"dropped", b.Dropped})
}

func ledgerBar(l wire.Ledger) chart.Bar {
	return stateBar(l.Due, count(l.Due)+" due", tally{"succeeded", l.Succeeded}, tally{"failed", l.Failed},
		tally{"cancelled", l.Cancelled}, tally{"skipped", l.Skipped}, tally{"running", l.Running}, tally{"waiting", l.Waiting})
}

// overTime plots the 99th percentile of each class's lateness, and of the scheduled fires'.
func overTime(l wire.Lateness) chart.Plot {
	if l.Scheduled != nil {
		part := *l.Scheduled
		part.Class = "scheduled"
		l.Classes = append(slices.Clip(l.Classes), part)
	}
	all := make([]chart.Series, len(l.Classes))
	for i, c := range l.Classes {
		all[i].Style = string(c.Class)
		for _, p := range c.Series {
			all[i].Points = append(all[i].Points, chart.Point{
				At: p.At, Value: p.P99.Std(),
				Tip: fmt.Sprintf("%s: p99 %s, median %s, of %s", c.Class, length(p.P99), length(p.P50), count(p.Count)),
			})
		}
	}
	return chart.Timeline(l.From, l.To, l.Step.Std(), all)
}

func distribution(c wire.ClassLateness) chart.Plot {
	buckets, from := make([]chart.Bucket, len(c.Distribution)), "0"
	for i, b := range c.Distribution {
		to := length(b.UpTo)
		buckets[i] = chart.Bucket{Count: b.Count, Label: to, Tip: fmt.Sprintf("%s to %s late\n%s of %s attempts (%s)",
			from, to, count(b.Count), count(c.Count), chart.Of(float64(b.Count), float64(c.Count)))}
		from = to
	}
	return chart.Histogram(buckets)
}
