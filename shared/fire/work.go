package fire

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Bounds and defaults of Work.
const (
	DefaultTimeout   = 3 * time.Minute
	MaxTimeout       = 29 * time.Minute
	DefaultHeartbeat = time.Minute
	MinHeartbeat     = time.Second
	DefaultDeadline  = time.Hour
	MaxDeadline      = 24 * time.Hour
)

// Work says how the fires of a trigger or a job are run. Zero values stand for
// the defaults.
type Work struct {
	Timeout     span.Duration `json:"timeout,omitzero" format:"nonzero-duration" doc:"How long a call may take, to the end of its response. Default 3m, at most 29m."`
	Retry       RetryPolicy   `json:"retry,omitzero" doc:"What happens after a transport failure."`
	Concurrency *Concurrency  `json:"concurrency,omitempty" doc:"A limit shared by all of the tenant's work that names the same key."`
	Completion  *Completion   `json:"completion,omitempty" doc:"Set when the target answers 202 and reports its outcome later."`
}

// Concurrency limits how many fires that name Key run at once in a tenant.
type Concurrency struct {
	Key   string `json:"key" doc:"Any name, such as that of a report or a database."`
	Limit int    `json:"limit,omitempty" minimum:"1" doc:"How many may run at once. Default 1."`
}

// Completion bounds work that outlives its request.
type Completion struct {
	Heartbeat span.Duration `json:"heartbeat_timeout,omitzero" format:"nonzero-duration" doc:"The attempt fails after this long without a heartbeat. Default 1m."`
	Deadline  span.Duration `json:"deadline,omitzero" format:"nonzero-duration" doc:"The attempt fails this long after it began. Default 1h, at most 24h."`
}

// OverlapRule says what a trigger's fire does when another is running.
type OverlapRule string

// The overlap rules. The zero value means OverlapAllow.
const (
	OverlapAllow OverlapRule = "allow"
	OverlapSkip  OverlapRule = "skip"
	OverlapQueue OverlapRule = "queue"
)

// Exclusive reports whether at most one fire of the trigger runs at a time.
func (o OverlapRule) Exclusive() bool { return o == OverlapSkip || o == OverlapQueue }

// WithDefaults spells out every default.
func (w Work) WithDefaults() Work {
	w.Timeout = cmp.Or(w.Timeout, span.Duration(DefaultTimeout))
	w.Retry = w.Retry.WithDefaults()
	if c := w.Concurrency; c != nil {
		w.Concurrency = &Concurrency{Key: c.Key, Limit: cmp.Or(c.Limit, 1)}
	}
	if c := w.Completion; c != nil {
		w.Completion = &Completion{
			Heartbeat: cmp.Or(c.Heartbeat, span.Duration(DefaultHeartbeat)),
			Deadline:  cmp.Or(c.Deadline, span.Duration(DefaultDeadline)),
		}
	}
	return w
}

// Validate returns the first field that is out of bounds.
func (w Work) Validate() error {
	w = w.WithDefaults()
	if err := within("timeout", w.Timeout, time.Millisecond, MaxTimeout); err != nil {
		return err
	}
	if c := w.Concurrency; c != nil {
		if err := CheckName("concurrency.key", c.Key); err != nil {
			return err
		}
		if c.Limit < 1 {
			return invalid.Field("concurrency.limit", "must be at least 1")
		}
	}
	if c := w.Completion; c != nil {
		if err := cmp.Or(
			within("completion.heartbeat_timeout", c.Heartbeat, MinHeartbeat, MaxDeadline),
			within("completion.deadline", c.Deadline, MinHeartbeat, MaxDeadline),
		); err != nil {
			return err
		}
	}
	return invalid.Within("retry", w.Retry.validate())
}

func within(field string, d span.Duration, least, most time.Duration) error {
	if d.Std() < least || d.Std() > most {
		return invalid.Field(field, "must be between %s and %s", span.Duration(least), span.Duration(most))
	}
	return nil
}
