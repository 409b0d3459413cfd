package maintenance

import (
	"errors"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// A chore that fails rests for firstRest, and then twice as long each time.
	firstRest, longestRest = time.Second, time.Minute
	// idleRest is the rest of a chore whose looks are dear, and found nothing to do.
	idleRest = 10 * time.Second
)

// setback is what a worker remembers of a chore that has not gone well.
type setback struct {
	size table.StepSize
	// rest is the length of the last one, which ends at until.
	rest  time.Duration
	until time.Time
}

type choreKey struct {
	tenant  string
	kind    store.MaintenanceKind
	subject string
}

func keyOf(c *store.MaintenanceItem) choreKey { return choreKey{c.Tenant, c.Kind, c.Subject} }

// after returns what follows a step. One that was too large is tried again at
// once, at half the size, and a chore keeps its size until it is finished.
func (s setback) after(p progress, err error, now time.Time) setback {
	size, shrunk := s.size.ShrinkAfter(err)
	switch {
	case shrunk && errors.Is(err, table.ErrTooLarge):
		return setback{size: size}
	case err != nil:
		s.size = size
		s.rest = min(max(2*s.rest, firstRest), longestRest)
		s.until = now.Add(s.rest)
		return s
	case p == finished:
		return setback{}
	case p == idle:
		return setback{size: s.size, rest: idleRest, until: now.Add(idleRest)}
	default:
		return setback{size: s.size}
	}
}

// resting allows for a clock that has been set back.
func (s setback) resting(now time.Time) bool {
	return now.Before(s.until) && s.until.Sub(now) <= s.rest
}
