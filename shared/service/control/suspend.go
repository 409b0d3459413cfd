package control

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// errSuspendedField refuses a PUT or PATCH with "suspended": true. Other read-only
// fields are ignored, but whoever sends this one expects work to stop.
var errSuspendedField = invalid.Field("suspended", "is read-only: use the suspend call")

// Suspension is the state that a suspend or a resume asks for.
type Suspension struct {
	Suspended bool               `json:"suspended"`
	Backlog   wire.BacklogChoice `json:"backlog,omitempty"`
}

func (to Suspension) audit(e *edit, thing, name string) {
	action := ".resume"
	if to.Suspended {
		action = ".suspend"
	}
	e.audit(thing+action, name, Suspension{Suspended: !to.Suspended}, to)
}

// SetPoolSuspension suspends or resumes a pool. Resuming one that is not suspended
// discards nothing, so a repeat cannot cancel new work.
func (s *Service) SetPoolSuspension(ctx context.Context, by lifecycle.Author, name string, to Suspension) (pool wire.Pool, err error) {
	if to.Suspended {
		defer s.awaitPoolClaims(ctx, name, &err)
	}
	err = s.editPool(ctx, by, name, func(e *edit) error {
		p, err := find(e.W, store.Pools, "pool", name)
		if err != nil {
			return err
		}
		if p.Suspended != to.Suspended {
			p.Suspended = to.Suspended
			if to.Backlog == wire.Discard {
				p.DiscardedThrough = e.Now
				e.RequestPurge("")
			}
			e.SavePool(p)
			to.audit(e, "pool", name)
		}
		pool = describePool(p)
		return nil
	})
	return pool, err
}

// SetTenantSuspension is SetPoolSuspension for a tenant.
func (s *Service) SetTenantSuspension(ctx context.Context, by lifecycle.Author, name string, to Suspension) (tenant wire.Tenant, err error) {
	if to.Suspended {
		defer s.awaitClaims(ctx, name, &err)
	}
	err = s.editTenant(ctx, by, name, func(e *edit) error {
		t := e.tenant
		if t.Suspended != to.Suspended {
			t.Suspended = to.Suspended
			if to.Backlog == wire.Discard {
				t.DiscardedThrough = e.Now
				e.RequestPurge(name)
			}
			e.SaveTenant(t)
			to.audit(e, "tenant", name)
		}
		tenant = describeTenant(t)
		return nil
	})
	return tenant, err
}

// DiscardBacklog drops all of a tenant's catch-up work that has not started.
func (s *Service) DiscardBacklog(ctx context.Context, by lifecycle.Author, tenant string) (err error) {
	defer s.awaitClaims(ctx, tenant, &err)
	return s.editTenant(ctx, by, tenant, func(e *edit) error {
		e.tenant.BacklogDiscardedThrough = e.Now
		e.SaveTenant(e.tenant)
		e.RequestPurge(tenant)
		e.audit("tenant.discard_backlog", tenant, nil, nil)
		return nil
	})
}

// DiscardTriggerBacklog is DiscardBacklog for one trigger.
func (s *Service) DiscardTriggerBacklog(ctx context.Context, by lifecycle.Author, ref TriggerRef) (err error) {
	defer s.awaitClaims(ctx, ref.Tenant, &err)
	return s.editTenant(ctx, by, ref.Tenant, ref.withTrigger(func(e *edit, before *store.Trigger) error {
		t := *before
		t.BacklogDiscardedThrough = e.Now
		e.RequestPurge(t.Tenant)
		e.audit("trigger.discard_backlog", t.Name, nil, nil)
		return e.SaveTrigger(e.tenant, before, &t, by)
	}))
}
