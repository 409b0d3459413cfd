package maintenance

import (
	"context"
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
	// smallestStep is the size at which every step handles one row.
	smallestStep stepSize = 10
)

// stepSize is how many times a chore's steps have been halved.
type stepSize int

// of returns what is left of a step's usual number of rows.
func (s stepSize) of(rows int) int { return max(rows>>s, 1) }

// setback is what a worker remembers of a chore that has not gone well.
type setback struct {
	size stepSize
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
	tooLarge := errors.Is(err, table.ErrTooLarge)
	switch {
	case tooLarge && s.size < smallestStep:
		return setback{size: s.size + 1}
	case err != nil:
		if errors.Is(err, context.DeadlineExceeded) {
			s.size = min(s.size+1, smallestStep)
		}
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
