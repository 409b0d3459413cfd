package client

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Health fails unless fires can flow.
func (c *Client) Health(ctx context.Context) error {
	return errorOf(get[noReply](ctx, c, "/health", nil))
}

// WhoAmI says who the client's key belongs to.
func (c *Client) WhoAmI(ctx context.Context) (wire.Identity, error) {
	return get[wire.Identity](ctx, c, "/whoami", nil)
}

// Pools lists the pools.
func (c *Client) Pools(ctx context.Context, page Page) (wire.List[wire.Pool], error) {
	return get[wire.List[wire.Pool]](ctx, c, "/pools", page)
}

// Pool reads a pool.
func (c *Client) Pool(ctx context.Context, pool string) (wire.Pool, error) {
	return get[wire.Pool](ctx, c, path("/pools/{}", pool), nil)
}

// PutPool creates or replaces a pool.
func (c *Client) PutPool(ctx context.Context, pool string, spec wire.PoolSpec, options ...Option) (wire.Pool, error) {
	return change[wire.Pool](ctx, c, http.MethodPut, path("/pools/{}", pool), spec, options)
}

// PatchPool applies a JSON merge patch to a pool.
func (c *Client) PatchPool(ctx context.Context, pool string, patch json.RawMessage, options ...Option) (wire.Pool, error) {
	return change[wire.Pool](ctx, c, http.MethodPatch, path("/pools/{}", pool), patch, options)
}

// DeletePool deletes a pool that has no tenants.
func (c *Client) DeletePool(ctx context.Context, pool string, options ...Option) error {
	return errorOf(change[noReply](ctx, c, http.MethodDelete, path("/pools/{}", pool), nil, options))
}

// SuspendPool stops anything of a pool from starting.
func (c *Client) SuspendPool(ctx context.Context, pool string, options ...Option) (wire.Pool, error) {
	return act[wire.Pool](ctx, c, path("/pools/{}/suspend", pool), options)
}

// ResumePool ends a pool's suspension.
func (c *Client) ResumePool(ctx context.Context, pool string, how wire.Resumption) (wire.Pool, error) {
	return change[wire.Pool](ctx, c, http.MethodPost, path("/pools/{}/resume", pool), how, nil)
}

// Tenants lists the tenants that the caller may see: those of one pool, or with "" all.
func (c *Client) Tenants(ctx context.Context, pool string, page Page) (wire.List[wire.Tenant], error) {
	return get[wire.List[wire.Tenant]](ctx, c, "/tenants", parameters{Pool: pool, Page: page})
}

// Tenant reads a tenant.
func (c *Client) Tenant(ctx context.Context, tenant string) (wire.Tenant, error) {
	return get[wire.Tenant](ctx, c, path("/tenants/{}", tenant), nil)
}

// PutTenant creates or replaces a tenant.
func (c *Client) PutTenant(ctx context.Context, tenant string, spec wire.TenantSpec, options ...Option) (wire.Tenant, error) {
	return change[wire.Tenant](ctx, c, http.MethodPut, path("/tenants/{}", tenant), spec, options)
}

// PatchTenant applies a JSON merge patch to a tenant.
func (c *Client) PatchTenant(ctx context.Context, tenant string, patch json.RawMessage, options ...Option) (wire.Tenant, error) {
	return change[wire.Tenant](ctx, c, http.MethodPatch, path("/tenants/{}", tenant), patch, options)
}

// DeleteTenant begins to erase a tenant. Tenant shows the progress, until it gives 404.
func (c *Client) DeleteTenant(ctx context.Context, tenant string, options ...Option) (wire.Tenant, error) {
	return change[wire.Tenant](ctx, c, http.MethodDelete, path("/tenants/{}", tenant), nil, options)
}

// SuspendTenant stops anything of a tenant from starting.
func (c *Client) SuspendTenant(ctx context.Context, tenant string, options ...Option) (wire.Tenant, error) {
	return act[wire.Tenant](ctx, c, path("/tenants/{}/suspend", tenant), options)
}

// ResumeTenant ends a tenant's suspension.
func (c *Client) ResumeTenant(ctx context.Context, tenant string, how wire.Resumption) (wire.Tenant, error) {
	return change[wire.Tenant](ctx, c, http.MethodPost, path("/tenants/{}/resume", tenant), how, nil)
}

// CreateKey makes an API key. Only this reply holds it.
func (c *Client) CreateKey(ctx context.Context, tenant string, req wire.KeyRequest, options ...Option) (wire.Key, error) {
	return change[wire.Key](ctx, c, http.MethodPost, path("/tenants/{}/keys", tenant), req, options)
}

// Keys lists a tenant's keys.
func (c *Client) Keys(ctx context.Context, tenant string, page Page) (wire.List[wire.Key], error) {
	return get[wire.List[wire.Key]](ctx, c, path("/tenants/{}/keys", tenant), page)
}

// KeyInfo reads a key's name, role and expiry.
func (c *Client) KeyInfo(ctx context.Context, tenant, id string) (wire.Key, error) {
	return get[wire.Key](ctx, c, path("/tenants/{}/keys/{}", tenant, id), nil)
}

// RevokeKey deletes a key.
func (c *Client) RevokeKey(ctx context.Context, tenant, id string, options ...Option) error {
	return errorOf(change[noReply](ctx, c, http.MethodDelete, path("/tenants/{}/keys/{}", tenant, id), nil, options))
}

// RotateSigningSecret makes a new signing secret. The one before also signs for a day.
func (c *Client) RotateSigningSecret(ctx context.Context, tenant string, options ...Option) (wire.SigningSecret, error) {
	return act[wire.SigningSecret](ctx, c, path("/tenants/{}/signing-secrets", tenant), options)
}
