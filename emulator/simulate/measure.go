package simulate

import (
	"math"
	"slices"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const (
	quantileAccuracy = 0.01
	// slotParts lets fair.Entitled, which counts whole slots, divide mean usage.
	slotParts = 1e6
)

// usage follows the slots that one member holds in one lane. Totals are slot-seconds.
type usage struct {
	inFlight  int
	changedAt time.Duration
	idleSince time.Duration
	inStep    float64
	got       float64
	entitled  float64
	starts    int
	lengths   float64 // of the fires that started, in nanoseconds
}

func (u *usage) hold(slots int, now time.Duration) {
	u.inStep += float64(u.inFlight) * (now - u.changedAt).Seconds()
	u.inFlight += slots
	u.changedAt = now
	if slots < 0 {
		u.idleSince = now
	}
}

// stall is how long a fire has been ready while the member held no slot.
func (u *usage) stall(due, now time.Duration) time.Duration {
	if u.inFlight > 0 {
		return 0
	}
	return now - max(due, u.idleSince)
}

// tally gathers a Row as the run goes.
type tally struct {
	Row
	lateness    *ddsketch.DDSketch
	worstInStep time.Duration
}

func newTally() tally {
	sketch, _ := ddsketch.NewDefaultDDSketch(quantileAccuracy) // fails only for an accuracy outside (0, 1)
	return tally{lateness: sketch}
}

func (t *tally) started(lateness, stall time.Duration, tier fire.Tier) {
	_ = t.lateness.Add(float64(lateness)) // every Duration is within the sketch's range
	t.worstInStep = max(t.worstInStep, lateness)
	t.Lateness.Max = max(t.Lateness.Max, span.Duration(lateness))
	t.LongestStall = max(t.LongestStall, span.Duration(stall))
	if tier == fire.TierOverQuota {
		t.OverQuota++
	}
}

func (t *tally) quantile(q float64) span.Duration {
	nanoseconds, err := t.lateness.GetValueAtQuantile(q)
	if err != nil {
		return 0 // nothing started
	}
	return min(span.Duration(nanoseconds), t.Lateness.Max)
}

// sample closes a step: it adds a point to every series and divides what each lane delivered.
func (w *world) sample(step time.Duration) {
	for lane := range fire.Lane(fire.Lanes) {
		var (
			backlogs  []*backlog
			demands   []fair.Demand
			delivered int
		)
		for _, g := range w.groups {
			slots, waiting, quota := 0.0, 0, g.quota.In(lane)
			for _, m := range g.members {
				b := &m.lanes[lane]
				if len(b.streams) == 0 {
					continue
				}
				// Work that it was entitled to in an earlier step must not count again.
				ahead := (b.got - b.entitled) / step.Seconds()
				used := b.closeStep(w.now) / step.Seconds()
				fires, unmet := b.waiting(w.now, step)
				slots, waiting, delivered = slots+used, waiting+fires, delivered+parts(used)
				backlogs = append(backlogs, b)
				demands = append(demands, fair.Demand{
					Weight: quota.Weight, Want: parts(ahead + used + unmet), Cap: quota.InFlight * slotParts,
					Rate: quota.Rate * slotParts, StrictRate: quota.StrictRate, MeanHold: b.meanHold(),
				})
			}
			g.lanes[lane].addPoint(slots, waiting)
		}
		for i, share := range fair.Entitled(fair.Limits{Slots: delivered}, demands) {
			backlogs[i].entitled += share / slotParts * step.Seconds()
		}
	}
}

func parts(slots float64) int { return int(math.Round(slots * slotParts)) }

// closeStep returns the slot-seconds of the step that ends now.
func (u *usage) closeStep(now time.Duration) float64 {
	u.hold(0, now)
	used := u.inStep
	u.got, u.inStep = u.got+used, 0
	return used
}

// waiting counts the ready fires, and the slots that they could have filled for a step.
func (b *backlog) waiting(now, step time.Duration) (fires int, slots float64) {
	for i := range b.streams {
		ready := b.streams[i].dueBefore(now)
		fires += ready
		slots += float64(ready) * min(1, b.streams[i].meanJob().Seconds()/step.Seconds())
	}
	return fires, slots
}

// meanHold is the mean length of the fires that have started, or zero.
func (u *usage) meanHold() time.Duration { return time.Duration(u.lengths / float64(max(1, u.starts))) }

func (t *tally) addPoint(slots float64, waiting int) {
	t.Series.Slots = append(t.Series.Slots, slots)
	t.Series.Waiting = append(t.Series.Waiting, waiting)
	t.Series.Lateness = append(t.Series.Lateness, t.worstInStep.Seconds())
	t.Waiting, t.worstInStep = waiting, 0
}

func (w *world) result(s Scenario) Result {
	r := Result{Duration: s.Duration, Step: s.Duration / Samples, Slots: w.limits.Slots}
	var delivered [fire.Lanes]float64
	for _, g := range w.groups {
		for _, m := range g.members {
			for lane := range delivered {
				delivered[lane] += m.lanes[lane].got
			}
		}
	}
	for _, g := range w.groups {
		for lane := range fire.Lane(fire.Lanes) {
			if row := g.row(lane, w.now, delivered[lane]); row.Done+row.Running+row.Waiting > 0 {
				r.Rows = append(r.Rows, row)
				r.Utilization += row.Share.Slots / float64(r.Slots)
			}
		}
	}
	position := func(row Row) int {
		return slices.IndexFunc(s.Tenants, func(t Tenant) bool { return t.Name == row.Tenant })
	}
	slices.SortStableFunc(r.Rows, func(a, b Row) int { return position(a) - position(b) })
	return r
}

func (g *group) row(lane fire.Lane, end time.Duration, delivered float64) Row {
	tally := &g.lanes[lane]
	row := tally.Row
	row.Tenant, row.Replicas, row.Lane = g.name, len(g.members), lane.String()
	row.Lateness.P50, row.Lateness.P99 = tally.quantile(0.5), tally.quantile(0.99)
	least := math.Inf(1)
	for _, m := range g.members {
		b := &m.lanes[lane]
		row.Running += b.inFlight
		if s := b.oldest(); s != nil {
			due := s.due(s.next)
			row.OldestWaiting = max(row.OldestWaiting, span.Duration(end-due))
			row.LongestStall = max(row.LongestStall, span.Duration(b.stall(due, end)))
		}
		if b.entitled > 0 {
			row.Share.Slots += b.got / end.Seconds()
			row.Share.Got += b.got / delivered
			row.Share.Entitled += b.entitled / delivered
			least = min(least, b.got/b.entitled)
			row.Share.LeastRatio, row.Share.MostRatio = least, max(row.Share.MostRatio, b.got/b.entitled)
		}
	}
	return row
}
