// Package control holds the operations that change pools, tenants, triggers and
// work, whatever carries the request.
//
// Each change writes its audit entry in the same commit, and one that changes
// nothing writes nothing. Requests must already keep to the bounds in package
// wire's tags, and callers check roles. Errors are package invalid's or package
// refuse's; any other is a fault of ours.
package control

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// Service carries out the operations.
type Service struct {
	Store  lifecycle.Store
	Sealer *seal.Sealer
	Policy target.Policy
	// DeployedPools are the pools that have queues and ticks. Nil means any.
	DeployedPools []string

	turns turns
}

// Author says who asks for a change, and why.
type Author = lifecycle.Author

// Patch makes a resource's new definition from its present one. It may run more
// than once.
type Patch[T any] func(T) (T, error)

// edit is one transaction on behalf of an author.
type edit struct {
	*lifecycle.Tx
	by Author
	// scope is where audit entries go.
	scope string
	// tenant is nil in an edit of a pool.
	tenant *store.Tenant
}

// editTenant runs apply in a transaction, if the tenant takes changes.
func (s *Service) editTenant(ctx context.Context, by Author, name string, apply func(*edit) error) error {
	return s.tryEditTenant(ctx, by, name, false, apply)
}

// tryEditTenant is editTenant for what may be a dry run. That runs on a
// snapshot, so it locks nothing and nobody waits for it.
func (s *Service) tryEditTenant(ctx context.Context, by Author, name string, dryRun bool, apply func(*edit) error) error {
	run := func(w table.Writer) error {
		t, err := liveTenant(w, name)
		if err != nil {
			return err
		}
		return s.beginFor(w, by, t).run(apply)
	}
	if dryRun {
		return s.Store.DB.View(ctx, func(r table.Reader) error { return run(dryWriter{r}) })
	}
	return s.Store.DB.Update(ctx, run)
}

// dryWriter drops writes. No transaction reads its own, so nothing can tell.
type dryWriter struct{ table.Reader }

func (dryWriter) Write(table.RowWrite) {}

func (s *Service) beginFor(w table.Writer, by Author, t *store.Tenant) *edit {
	return &edit{Tx: s.Store.Begin(w, t.DispatchPool), by: by, scope: t.Name, tenant: t}
}

func (e *edit) run(apply func(*edit) error) error {
	if err := apply(e); err != nil {
		return err
	}
	_, err := e.Finish()
	return err
}

// newID makes a name that sorts by time.
func newID(now time.Time) string {
	return fmt.Sprintf("%013x%07x", now.UnixMicro(), rand.Uint32N(1<<28))
}

// find reads a row whose key ends in its name, and refuses if there is none.
func find[R any](r table.Reader, t *table.Table[R], thing string, key ...any) (*R, error) {
	row, err := t.Get(r, key...)
	if row == nil && err == nil {
		return nil, refuse.NotFound(thing, fmt.Sprint(key[len(key)-1]))
	}
	return row, err
}

func liveTenant(r table.Reader, name string) (*store.Tenant, error) {
	t, err := find(r, store.Tenants, "tenant", name)
	if err == nil && t.Deleting {
		return nil, errDeleting(name)
	}
	return t, err
}

func errDeleting(tenant string) error {
	return refuse.As(refuse.Conflicting, "the tenant %q is being deleted", tenant)
}

// view reads one answer from a snapshot.
func view[T any](ctx context.Context, s *Service, read func(table.Reader) (T, error)) (answer T, err error) {
	err = s.Store.DB.View(ctx, func(r table.Reader) error {
		answer, err = read(r)
		return err
	})
	return answer, err
}

// viewTenant is view for what belongs to a tenant.
func viewTenant[T any](ctx context.Context, s *Service, tenant string, read func(table.Reader) (T, error)) (T, error) {
	return view(ctx, s, func(r table.Reader) (none T, err error) {
		if _, err := find(r, store.Tenants, "tenant", tenant); err != nil {
			return none, err
		}
		return read(r)
	})
}
