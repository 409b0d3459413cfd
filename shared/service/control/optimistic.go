package control

import (
	"context"
	"errors"
	"sync"

	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// maxTries bounds how often optimistically prepares one change.
const maxTries = 8

// errConcurrentChange rolls back a transaction which finds that another request has
// changed the rows that its own change was prepared from.
var errConcurrentChange = errors.New("another request changed the same rows")

// optimistically runs try, which prepares a change from a snapshot and then commits
// it, and repeats that after errConcurrentChange. It holds a lock meanwhile, so that
// only requests to other instances can cause a repeat.
func (s *Service) optimistically(ctx context.Context, key lockKey, try func() error) error {
	return s.locks.holding(ctx, key, func() error {
		for range maxTries {
			if err := try(); !errors.Is(err, errConcurrentChange) {
				return err
			}
		}
		return refuse.As(refuse.Busy, "other requests changed the same thing %d times while this one was being prepared: try again", maxTries)
	})
}

// lockKey names something that this process lets one request at a time work on.
type lockKey struct{ kind, tenant, name string }

// largeCommitsOf keeps a tenant to one large commit at a time. Otherwise its
// commits could fill the queue of a store that has a single writer.
func largeCommitsOf(tenant string) lockKey { return lockKey{kind: "bulk", tenant: tenant} }

// locks has a lock for each key that is in use. The zero value is ready.
type locks struct {
	mu    sync.Mutex
	inUse map[lockKey]*lock
}

type lock struct {
	held  chan struct{} // full while it is held
	users int           // requests that hold it or wait for it
}

// holding runs work under the key's lock, unless ctx ends first.
func (ls *locks) holding(ctx context.Context, key lockKey, work func() error) error {
	l := ls.addUsers(key, 1)
	defer ls.addUsers(key, -1)
	select {
	case l.held <- struct{}{}:
		defer func() { <-l.held }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addUsers returns the key's lock, and forgets it once it has no users.
func (ls *locks) addUsers(key lockKey, n int) *lock {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.inUse == nil {
		ls.inUse = map[lockKey]*lock{}
	}
	if ls.inUse[key] == nil {
		ls.inUse[key] = &lock{held: make(chan struct{}, 1)}
	}
	l := ls.inUse[key]
	if l.users += n; l.users == 0 {
		delete(ls.inUse, key)
	}
	return l
}
