package fire

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const (
	defaultAttempts   = 8
	maxAttempts       = 100
	defaultMinBackoff = 5 * time.Second
	defaultMaxBackoff = 10 * time.Minute
)

// LongestBackoff bounds the wait between two attempts, whatever the policy or the target asks for.
const LongestBackoff = 24 * time.Hour

// RetryPolicy is a fire's attempt budget. Zero values stand for the defaults.
type RetryPolicy struct {
	Attempts   int           `json:"attempts,omitempty" minimum:"1" doc:"Attempts in all, the first included. Default 8, at most 100."`
	MinBackoff span.Duration `json:"min_backoff,omitzero" format:"nonzero-duration" doc:"The first wait, which then doubles. Default 5s."`
	MaxBackoff span.Duration `json:"max_backoff,omitzero" format:"nonzero-duration" doc:"The longest wait. Default 10m."`
	Statuses   []int         `json:"statuses,omitempty" doc:"Statuses to retry besides 408, 429 and 5xx."`
}

// WithDefaults spells out every default.
func (p RetryPolicy) WithDefaults() RetryPolicy {
	p.Attempts = cmp.Or(p.Attempts, defaultAttempts)
	p.MaxBackoff = cmp.Or(p.MaxBackoff, max(p.MinBackoff, span.Duration(defaultMaxBackoff)))
	p.MinBackoff = cmp.Or(p.MinBackoff, max(min(p.MaxBackoff, span.Duration(defaultMinBackoff)), span.Duration(time.Millisecond)))
	return p
}

func (p RetryPolicy) validate() error {
	if p.Attempts < 1 || p.Attempts > maxAttempts {
		return invalid.Field("attempts", "must be between 1 and %d", maxAttempts)
	}
	if len(p.Statuses) > 200 || slices.ContainsFunc(p.Statuses, func(s int) bool { return s < 300 || s > 599 }) {
		return invalid.Field("statuses", "must be at most 200 HTTP statuses between 300 and 599")
	}
	return cmp.Or(
		within("min_backoff", p.MinBackoff, time.Millisecond, LongestBackoff),
		within("max_backoff", p.MaxBackoff, p.MinBackoff.Std(), LongestBackoff),
	)
}
