package schedule

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Policy says which missed instants still fire.
type Policy string

// The catch-up policies.
const (
	PolicyAll    Policy = "all"
	PolicyLatest Policy = "latest"
	PolicyNone   Policy = "none"
)

// DefaultWindow is how far back a CatchUp without a window reaches.
const DefaultWindow = 24 * time.Hour

// CatchUp is a trigger's rule for missed instants. The zero value keeps all of
// them within DefaultWindow.
type CatchUp struct {
	Policy Policy        `json:"policy,omitempty" enum:"all,latest,none" doc:"Which missed instants still fire. The default is all."`
	Window span.Duration `json:"window,omitzero" format:"nonzero-duration" doc:"Missed instants at least this old are skipped. The default is 24h."`
}

// Validate returns an *invalid.Error that names "policy" or "window".
func (c CatchUp) Validate() error {
	switch c.Policy {
	case "", PolicyAll, PolicyLatest, PolicyNone:
	default:
		return invalid.Field("policy", "must be all, latest or none, not %.40q", c.Policy)
	}
	if c.Window < 0 {
		return invalid.Field("window", "must not be negative")
	}
	return nil
}

// Run is Count consecutive instants, from First to Last. The zero Run is empty.
type Run struct {
	First, Last time.Time
	Count       int64
}

// Missed divides missed instants into three runs that follow each other in
// time. The first two are skipped; Kept is caught up.
type Missed struct {
	OutsideWindow Run
	ByPolicy      Run
	Kept          Run
}

// Miss applies c to the missed instants in [first, last]. Only instants after
// now minus the window can be kept. PolicyNone never looks at the window, so it
// puts every instant in ByPolicy.
func (s *Schedule) Miss(first, last time.Time, c CatchUp, now time.Time) Missed {
	if c.Policy == PolicyNone {
		return Missed{ByPolicy: s.run(first, last)}
	}

	windowStart := now.Add(-cmp.Or(c.Window.Std(), DefaultWindow))
	var missed Missed
	switch {
	case windowStart.Before(first):
		missed.Kept = s.run(first, last)
	case windowStart.Before(last):
		missed.OutsideWindow = s.run(first, windowStart)
		missed.Kept = s.run(windowStart.Add(time.Nanosecond), last)
	default:
		missed.OutsideWindow = s.run(first, last)
	}

	if inside := missed.Kept; c.Policy == PolicyLatest && inside.Count > 1 {
		missed.ByPolicy = s.run(inside.First, inside.Last.Add(-time.Nanosecond))
		missed.Kept = Run{First: inside.Last, Last: inside.Last, Count: 1}
	}
	return missed
}

// run describes the instants in [from, to].
func (s *Schedule) run(from, to time.Time) Run {
	count := s.Count(from, to)
	if count == 0 {
		return Run{}
	}
	first, _ := s.Next(from.Add(-time.Nanosecond))
	last, _ := s.Last(to)
	return Run{First: first, Last: last, Count: count}
}
