package control

import (
	"context"
	"errors"
	"sync"

	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// maxTries bounds how often a change is worked out.
const maxTries = 8

// errOvertaken rolls back a transaction that finds that what its change was
// worked out from has changed since.
var errOvertaken = errors.New("overtaken by another change")

// subject is what requests take turns at.
type subject struct{ kind, tenant, name string }

// bulkOf is the subject of a tenant's large commits. One at a time, they cannot
// fill the queue for a store that has a single writer.
func bulkOf(tenant string) subject { return subject{kind: "bulk", tenant: tenant} }

// optimistically runs try, which works out a change from a snapshot and then
// commits it, until it is not overtaken. Requests to this process take turns, so
// that they do not overtake each other.
func (s *Service) optimistically(ctx context.Context, about subject, try func() error) error {
	return s.turns.take(ctx, about, func() error {
		for range maxTries {
			if err := try(); !errors.Is(err, errOvertaken) {
				return err
			}
		}
		return refuse.As(refuse.Busy, "other requests changed the same thing %d times while this one was being prepared: try again", maxTries)
	})
}

// turns lets one request at a time work on each subject. The zero value is ready.
type turns struct {
	mu    sync.Mutex
	lines map[subject]*line
}

// line is the requests that have, or wait for, one subject's turn.
type line struct {
	turn   chan struct{}
	length int
}

func (t *turns) take(ctx context.Context, about subject, work func() error) error {
	l := t.join(about)
	defer t.leave(about, l)
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turns) join(about subject) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[subject]*line{}
	}
	if t.lines[about] == nil {
		t.lines[about] = &line{turn: make(chan struct{}, 1)}
	}
	t.lines[about].length++
	return t.lines[about]
}

func (t *turns) leave(about subject, l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.length--; l.length == 0 {
		delete(t.lines, about)
	}
}
