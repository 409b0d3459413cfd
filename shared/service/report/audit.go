package report

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// auditPageBytes ends a page of audit entries early.
const auditPageBytes = 2 << 20

// AuditFilter selects audit entries. A zero field selects all.
type AuditFilter struct {
	Subject string
	Action  string
	Window
}

// TenantAudit lists the changes made to a tenant and what it owns, newest first.
func (s Service) TenantAudit(ctx context.Context, tenant string, filter AuditFilter, page paging.Page) (wire.List[wire.AuditEntry], error) {
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.AuditEntry], error) {
		return audit(v.r, tenant, filter, page)
	})
}

// PoolAudit lists the changes made to a pool, newest first.
func (s Service) PoolAudit(ctx context.Context, pool string, filter AuditFilter, page paging.Page) (wire.List[wire.AuditEntry], error) {
	return viewPool(ctx, s, pool, func(v poolView) (wire.List[wire.AuditEntry], error) {
		return audit(v.r, store.PoolScope(pool), filter, page)
	})
}

func audit(r table.Reader, scope string, filter AuditFilter, page paging.Page) (list wire.List[wire.AuditEntry], err error) {
	after, limit, err := parsePage(page)
	if err := cmp.Or(err, filter.check()); err != nil {
		return list, err
	}
	held := limit
	if filter.Subject != "" || filter.Action != "" {
		held += paging.MaxLimit
	}
	if err := budget.Charge(r.Context(), held*store.MaxAuditRow); err != nil {
		return list, err
	}
	keys := newestFirst(table.Key{scope}, filter.Window, after, table.Key{after.At, after.Name})
	entries, last, err := paging.Filter(r, store.Audit, keys, limit, func(e *store.AuditEntry) bool {
		return allows(filter.Subject, e.Subject) && allows(filter.Action, e.Action)
	})
	if err != nil {
		return list, err
	}
	size := 0
	for i, e := range entries {
		if i > 0 && size+e.Bytes() > auditPageBytes {
			entries, last = entries[:i], entries[i-1]
			break
		}
		size += e.Bytes()
	}
	if err := budget.Charge(r.Context(), budget.ReplyCopies*size); err != nil {
		return list, err
	}
	err = store.LoadAuditDetails(r, entries)
	list = paging.List(entries, "", func(e *store.AuditEntry) wire.AuditEntry {
		return wire.AuditEntry{
			ID: e.ID, At: e.At, Actor: e.Actor, Action: e.Action, Subject: e.Subject, Why: e.Why,
			Before: json.RawMessage(e.Before), After: json.RawMessage(e.After), Changed: e.Changed,
		}
	})
	if last != nil {
		list.Next = paging.Encode(position{At: last.At, Name: last.ID})
	}
	return list, err
}
