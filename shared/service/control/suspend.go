package control

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// errSuspendedField refuses a PUT or PATCH with "suspended": true. Other read-only
// fields are ignored, but whoever sends this one expects work to stop.
var errSuspendedField = invalid.Field("suspended", "is read-only: use the suspend call")

// suspension is the state that a suspend or a resume asks for.
type suspension struct {
	Suspended bool               `json:"suspended"`
	Backlog   wire.BacklogChoice `json:"backlog,omitempty"`
}

func (to suspension) audit(e *edit, thing, name string) {
	action := ".resume"
	if to.Suspended {
		action = ".suspend"
	}
	e.audit(thing+action, name, suspension{Suspended: !to.Suspended}, to)
}

// SuspendPool stops anything of a pool from starting.
func (s *Service) SuspendPool(ctx context.Context, by Author, name string) (wire.Pool, error) {
	return s.setPoolSuspension(ctx, by, name, suspension{Suspended: true})
}

// ResumePool ends a suspension. If there is none it discards nothing, so a
// repeat cannot cancel new work.
func (s *Service) ResumePool(ctx context.Context, by Author, name string, backlog wire.BacklogChoice) (wire.Pool, error) {
	return s.setPoolSuspension(ctx, by, name, suspension{Backlog: backlog})
}

// SuspendTenant stops anything of a tenant from starting.
func (s *Service) SuspendTenant(ctx context.Context, by Author, name string) (wire.Tenant, error) {
	return s.setTenantSuspension(ctx, by, name, suspension{Suspended: true})
}

// ResumeTenant is ResumePool for a tenant.
func (s *Service) ResumeTenant(ctx context.Context, by Author, name string, backlog wire.BacklogChoice) (wire.Tenant, error) {
	return s.setTenantSuspension(ctx, by, name, suspension{Backlog: backlog})
}

func (s *Service) setPoolSuspension(ctx context.Context, by Author, name string, to suspension) (pool wire.Pool, err error) {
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

func (s *Service) setTenantSuspension(ctx context.Context, by Author, name string, to suspension) (tenant wire.Tenant, err error) {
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
func (s *Service) DiscardBacklog(ctx context.Context, by Author, tenant string) error {
	return s.editTenant(ctx, by, tenant, func(e *edit) error {
		e.tenant.BacklogDiscardedThrough = e.Now
		e.SaveTenant(e.tenant)
		e.RequestPurge(tenant)
		e.audit("tenant.discard_backlog", tenant, nil, nil)
		return nil
	})
}

// DiscardTriggerBacklog is DiscardBacklog for one trigger.
func (s *Service) DiscardTriggerBacklog(ctx context.Context, by Author, ref TriggerRef) error {
	return s.editTenant(ctx, by, ref.Tenant, ref.withTrigger(func(e *edit, before *store.Trigger) error {
		t := *before
		t.BacklogDiscardedThrough = e.Now
		e.RequestPurge(t.Tenant)
		e.audit("trigger.discard_backlog", t.Name, nil, nil)
		return e.SaveTrigger(e.tenant, before, &t, by)
	}))
}
