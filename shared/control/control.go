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
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/seal"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Service carries out the operations.
type Service struct {
	Books  lifecycle.Books
	Sealer *seal.Sealer
	Policy target.Policy
	// DeployedPools are the pools that have queues and ticks. Nil means any.
	DeployedPools []string
}

// Author says who asks for a change, and why.
type Author = lifecycle.Author

// Patch makes a resource's new definition from its present one. It may run more
// than once.
type Patch[T any] func(T) (T, error)

// edit is one transaction on behalf of an author.
type edit struct {
	*lifecycle.Change
	by Author
	// scope is where audit entries go.
	scope string
	// tenant is nil in an edit of a pool.
	tenant *store.Tenant
}

// errDryRun rolls back a transaction that has otherwise succeeded.
var errDryRun = errors.New("dry run")

// editTenant runs apply in a transaction, if the tenant takes changes.
func (s *Service) editTenant(ctx context.Context, by Author, name string, apply func(*edit) error) error {
	err := s.Books.DB.Update(ctx, func(w table.Writer) error {
		t, err := liveTenant(w, name)
		if err != nil {
			return err
		}
		return s.beginFor(w, by, t).run(apply)
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func (s *Service) beginFor(w table.Writer, by Author, t *store.Tenant) *edit {
	return &edit{Change: s.Books.Begin(w, t.Home), by: by, scope: t.Name, tenant: t}
}

func (e *edit) run(apply func(*edit) error) error {
	if err := apply(e); err != nil {
		return err
	}
	_, err := e.Seal()
	return err
}

// audit records a change. before and after may be nil, and must hold no secret.
func (e *edit) audit(action, subject string, before, after any) {
	store.Audit.Put(e.W, &store.AuditEntry{
		Scope: e.scope, At: e.Now, ID: newID(e.Now), Actor: e.by.Actor, Action: action, Subject: subject, Why: e.by.Why,
		Before: encode(before), After: encode(after), Expires: e.Expiry(),
	})
}

// auditSave records that a row which holds no secret in its description was
// created, when before is nil, or updated, unless its description is the same.
func auditSave[R, T any](e *edit, thing, name string, before, after *R, describe func(*R) T) wire.Effect {
	if before == nil {
		e.audit(thing+".create", name, nil, describe(after))
		return wire.Created
	}
	was, is := describe(before), describe(after)
	if encode(was) == encode(is) {
		return wire.Unchanged
	}
	e.audit(thing+".update", name, was, is)
	return wire.Updated
}

// encode is for package wire's types, whose checked values always have a JSON form.
func encode(v any) string {
	if v == nil {
		return ""
	}
	text, _ := json.Marshal(v)
	return string(text)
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
	err = s.Books.DB.View(ctx, func(r table.Reader) error {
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
