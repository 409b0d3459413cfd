package client

import (
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// FireFilter selects fires. A zero field selects all.
type FireFilter struct {
	Trigger string      `url:"trigger,omitempty"`
	Class   fire.Class  `url:"class,omitempty"`
	State   fire.State  `url:"state,omitempty"`
	Reason  fire.Reason `url:"reason,omitempty"`
	Batch   string      `url:"batch,omitempty"`
	Period  Period
}

// AuditFilter selects audit entries. A zero field selects all.
type AuditFilter struct {
	Subject string `url:"subject,omitempty"`
	Action  string `url:"action,omitempty"`
	Period  Period
}

// selection is the query of the reports, each of which uses some of it.
type selection struct {
	Tenant  string     `url:"tenant,omitempty"`
	Trigger string     `url:"trigger,omitempty"`
	Class   fire.Class `url:"class,omitempty"`
	At      time.Time  `url:"at,omitempty" layout:"2006-01-02T15:04:05.999999999Z07:00"`
	Top     int        `url:"top,omitempty"`
	Period  Period
	Page
}

// Fires lists fires and skipped ranges, newest instant first. A short page may still have a Next.
func (c *Client) Fires(ctx context.Context, tenant string, filter FireFilter, page Page) (wire.List[wire.Fire], error) {
	return get[wire.List[wire.Fire]](ctx, c, path("/tenants/{}/fires", tenant), struct {
		FireFilter
		Page
	}{filter, page})
}

// Fire reads a fire with its attempts.
func (c *Client) Fire(ctx context.Context, tenant, key string) (wire.Fire, error) {
	return get[wire.Fire](ctx, c, path("/tenants/{}/fires/{}", tenant, key), nil)
}

// Explain says what happened to a trigger at a time, or if that is zero at its last instant.
func (c *Client) Explain(ctx context.Context, tenant, name string, at time.Time) (wire.Explanation, error) {
	return get[wire.Explanation](ctx, c, path("/tenants/{}/triggers/{}/explain", tenant, name), selection{At: at})
}

// Backlog lists the missed ranges that await catch-up: those of one trigger, or with "" all.
func (c *Client) Backlog(ctx context.Context, tenant, trigger string, page Page) (wire.List[wire.BacklogRange], error) {
	return get[wire.List[wire.BacklogRange]](ctx, c, path("/tenants/{}/backlog", tenant), selection{Trigger: trigger, Page: page})
}

// TenantAudit lists the changes to a tenant and what it owns, newest first.
func (c *Client) TenantAudit(ctx context.Context, tenant string, filter AuditFilter, page Page) (wire.List[wire.AuditEntry], error) {
	return get[wire.List[wire.AuditEntry]](ctx, c, path("/tenants/{}/audit", tenant), struct {
		AuditFilter
		Page
	}{filter, page})
}

// PoolAudit lists the changes to a pool, newest first.
func (c *Client) PoolAudit(ctx context.Context, pool string, filter AuditFilter, page Page) (wire.List[wire.AuditEntry], error) {
	return get[wire.List[wire.AuditEntry]](ctx, c, path("/pools/{}/audit", pool), struct {
		AuditFilter
		Page
	}{filter, page})
}

// Reasons lists every reason for which a fire waits or does not succeed.
func (c *Client) Reasons(ctx context.Context) (wire.List[wire.ReasonMeaning], error) {
	return get[wire.List[wire.ReasonMeaning]](ctx, c, "/reasons", nil)
}

// TenantStatus says what a tenant has in flight and waiting, and why.
func (c *Client) TenantStatus(ctx context.Context, tenant string) (wire.TenantStatus, error) {
	return get[wire.TenantStatus](ctx, c, path("/tenants/{}/status", tenant), nil)
}

// PoolStatus describes a pool's lanes and tiers, and its top busiest tenants.
func (c *Client) PoolStatus(ctx context.Context, pool string, top int) (wire.PoolStatus, error) {
	return get[wire.PoolStatus](ctx, c, path("/pools/{}/status", pool), selection{Top: top})
}

// TenantLateness reads a tenant's lateness: of one class, or with "" of each.
func (c *Client) TenantLateness(ctx context.Context, tenant string, class fire.Class, period Period) (wire.Lateness, error) {
	return get[wire.Lateness](ctx, c, path("/tenants/{}/lateness", tenant), selection{Class: class, Period: period})
}

// PoolLateness reads a pool's lateness: of one class, or with "" of each.
func (c *Client) PoolLateness(ctx context.Context, pool string, class fire.Class, period Period) (wire.Lateness, error) {
	return get[wire.Lateness](ctx, c, path("/pools/{}/lateness", pool), selection{Class: class, Period: period})
}

// Shares sets the weights of a pool's top tenants beside their demand, use and waiting.
func (c *Client) Shares(ctx context.Context, pool string, period Period, top int) (wire.ShareReport, error) {
	return get[wire.ShareReport](ctx, c, path("/pools/{}/shares", pool), selection{Period: period, Top: top})
}

// Verify checks the invariants: for one tenant, or with "" for all. It takes as
// many requests as the check has steps.
func (c *Client) Verify(ctx context.Context, tenant string) (wire.Verification, error) {
	v, err := get[wire.Verification](ctx, c, "/verify", selection{Tenant: tenant})
	for err == nil && v.Next != "" {
		var next wire.Verification
		next, err = get[wire.Verification](ctx, c, "/verify", selection{Tenant: tenant, Page: Page{Cursor: v.Next}})
		v.Continue(next)
	}
	return v, err
}
