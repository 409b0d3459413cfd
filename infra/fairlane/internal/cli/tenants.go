package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (a *app) pool() *cobra.Command {
	changes := document{}
	return group("pool", "Manage pools of slots",
		command(a, about{use: "list", short: "List the pools", example: "pool list", operations: "list-pools", paged: true},
			func(c call) ([]wire.Pool, error) {
				return listed(c, func(p client.Page) (wire.List[wire.Pool], error) { return c.Pools(c.ctx, p) })
			}, showPools),
		command(a, about{use: "get POOL", short: "Show a pool", example: "pool get default", operations: "get-pool"},
			func(c call) (wire.Pool, error) { return c.Pool(c.ctx, c.args[0]) }, nil),
		changes.bind(command(a, about{
			use: "set POOL", short: "Create a pool, or change the fields given", example: "pool set default --slots 40 --headroom 0.1",
			operations: "put-pool patch-pool", audited: true,
		}, func(c call) (wire.Pool, error) { return set(c, changes, c.PatchPool, c.PutPool) }, one(showPools)),
			field{"slots", "slots", "the `number` of attempts in flight at once", number},
			field{"headroom", "headroom", "the `fraction` by which each tier's ceiling steps down", number}),
		command(a, about{
			use: "delete POOL", short: "Delete a pool that has no tenants", example: "pool delete batch",
			operations: "delete-pool", audited: true, ask: "Delete the pool %s?",
		}, func(c call) (outcome, error) {
			return said("Deleted "+c.args[0], c.DeletePool(c.ctx, c.args[0], c.because()))
		}, showOutcome),
		command(a, about{
			use: "suspend POOL", short: "Stop anything of a pool from starting", example: "pool suspend default --reason 'database failover'",
			operations: "suspend-pool", audited: true, ask: "Stop all new work of every tenant in the pool %s?",
		}, func(c call) (wire.Pool, error) { return c.SuspendPool(c.ctx, c.args[0], c.because()) }, one(showPools)),
		resume(a, "pool", "POOL", "default", (*client.Client).ResumePool, one(showPools)),
		command(a, about{use: "status POOL", short: "Show a pool's lanes, tiers and busiest tenants", example: "pool status default", operations: "get-pool-status"},
			func(c call) (wire.PoolStatus, error) { return c.PoolStatus(c.ctx, c.args[0], topTenants) }, showPoolStatus),
		lateness(a, "pool", "POOL", "default", (*client.Client).PoolLateness),
		audit(a, "pool", "POOL", "default", (*client.Client).PoolAudit),
	)
}

func (a *app) tenant() *cobra.Command {
	changes := document{}
	list := command(a, about{use: "list", short: "List the tenants", example: "tenant list --pool default", operations: "list-tenants", paged: true},
		func(c call) ([]wire.Tenant, error) {
			return listed(c, func(p client.Page) (wire.List[wire.Tenant], error) { return c.Tenants(c.ctx, c.flag("pool"), p) })
		}, showTenants)
	list.Flags().String("pool", "", "only those of this pool")
	return group("tenant", "Manage tenants, their weights and their quotas", list,
		command(a, about{use: "get TENANT", short: "Show a tenant", example: "tenant get acme", operations: "get-tenant"},
			func(c call) (wire.Tenant, error) { return c.Tenant(c.ctx, c.args[0]) }, nil),
		changes.bind(command(a, about{
			use: "set TENANT", short: "Create a tenant, or change the fields given", operations: "put-tenant patch-tenant", audited: true,
			example: "tenant set acme --weight 3 --rate 150\n" + `tenant set acme --set 'grants.networks=["10.8.0.0/16"]'`,
		}, func(c call) (wire.Tenant, error) { return set(c, changes, c.PatchTenant, c.PutTenant) }, one(showTenants)),
			field{"pool", "pool", "the `name` of its pool", text},
			field{"weight", "weight", "its share, as a `number` relative to the other tenants'", number},
			field{"strict-rate", "strict_rate", "`true` to keep to the rate even when slots are idle", boolean},
			field{"triggers", "quotas.triggers", "the `quota` of active triggers", number},
			field{"rate", "quotas.rate", "the `quota` of dispatches a second", number},
			field{"in-flight", "quotas.in_flight", "the `quota` of attempts in flight", number},
			field{"backfill", "quotas.backfill", "the `quota` of fires per backfill", number},
			field{"waiting", "quotas.waiting", "the `quota` of waiting fires per lane", number},
			field{"later", "quotas.later", "the `quota` of jobs whose time has not come", number}),
		command(a, about{
			use: "delete TENANT", short: "Erase a tenant and all its data", example: "tenant delete acme",
			operations: "delete-tenant", audited: true, ask: "Erase the tenant %s with its triggers, keys and history? This cannot be undone.",
		}, func(c call) (wire.Tenant, error) { return c.DeleteTenant(c.ctx, c.args[0], c.because()) }, one(showTenants)),
		command(a, about{
			use: "suspend TENANT", short: "Stop anything of a tenant from starting", example: "tenant suspend acme --reason unpaid",
			operations: "suspend-tenant", audited: true,
		}, func(c call) (wire.Tenant, error) { return c.SuspendTenant(c.ctx, c.args[0], c.because()) }, one(showTenants)),
		command(a, about{
			use: "cancel-running TENANT", short: "Cancel a tenant's running fires, and take back its workers' slots",
			example:    "tenant cancel-running acme --reason 'its workers are gone'",
			operations: "cancel-running", audited: true, ask: "Cancel every fire of %s that is running now?",
		}, func(c call) (outcome, error) {
			return said("Cancelled", c.CancelRunning(c.ctx, c.args[0], c.because()))
		}, showOutcome),
		resume(a, "tenant", "TENANT", "acme", (*client.Client).ResumeTenant, one(showTenants)),
		command(a, about{use: "status TENANT", short: "Show what a tenant has in flight and waiting", example: "tenant status acme", operations: "get-tenant-status"},
			func(c call) (wire.TenantStatus, error) { return c.TenantStatus(c.ctx, c.args[0]) }, showTenantStatus),
		lateness(a, "tenant", "TENANT", "acme", (*client.Client).TenantLateness),
		audit(a, "tenant", "TENANT", "acme", (*client.Client).TenantAudit),
		command(a, about{
			use: "rotate-secret TENANT", short: "Make a new secret to sign the tenant's calls", example: "tenant rotate-secret acme",
			operations: "rotate-signing-secret", audited: true, ask: "Replace the signing secret of %s? The present one signs for one more day.",
		}, func(c call) (wire.SigningSecret, error) { return c.RotateSigningSecret(c.ctx, c.args[0], c.because()) },
			func(w io.Writer, s wire.SigningSecret) { fmt.Fprintln(w, s.Secret) }),
	)
}

// set patches what exists, and creates what does not.
func set[T, Spec any](c call, changes document, patch writer[json.RawMessage, T], put writer[Spec, T]) (T, error) {
	result, err := patch(c.ctx, c.args[0], changes.patch(), c.because())
	if client.StatusOf(err) != http.StatusNotFound {
		return result, err
	}
	spec, err := decode[Spec](changes)
	if err != nil {
		return result, err
	}
	return put(c.ctx, c.args[0], spec, c.because())
}

type writer[Body, T any] func(context.Context, string, Body, ...client.Option) (T, error)

func resume[T any](a *app, kind, argument, sample string, do func(*client.Client, context.Context, string, wire.Resumption) (T, error), show func(io.Writer, T)) *cobra.Command {
	cmd := command(a, about{
		use: "resume " + argument, short: "End a " + kind + "'s suspension", example: kind + " resume " + sample + " --backlog release",
		operations: "resume-" + kind, audited: true,
	}, func(c call) (none T, err error) {
		how := wire.Resumption{Why: wire.Why{Reason: c.flag("reason")}, Backlog: wire.BacklogChoice(c.flag("backlog"))}
		if how.Backlog == wire.Discard {
			if err := confirm(c.cmd, "Cancel all the work that "+c.args[0]+" has waiting?"); err != nil {
				return none, err
			}
		}
		return do(c.Client, c.ctx, c.args[0], how)
	}, show)
	cmd.Flags().String("backlog", "", "release or discard the work that built up")
	addYes(cmd)
	return requiring(cmd, "backlog")
}

func requiring(cmd *cobra.Command, flags ...string) *cobra.Command {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
	return cmd
}

func lateness(a *app, kind, argument, sample string, get func(*client.Client, context.Context, string, fire.Class, client.Period) (wire.Lateness, error)) *cobra.Command {
	var period client.Period
	return periodFlags(command(a, about{
		use: "lateness " + argument, short: "Show lateness by class, by default of the last hour",
		example: kind + " lateness " + sample + " --from '1d ago'", operations: "get-" + kind + "-lateness",
	}, func(c call) (wire.Lateness, error) { return get(c.Client, c.ctx, c.args[0], "", period) }, showLateness), &period)
}

func audit(a *app, kind, argument, sample string,
	get func(*client.Client, context.Context, string, client.AuditFilter, client.Page) (wire.List[wire.AuditEntry], error),
) *cobra.Command {
	var filter client.AuditFilter
	cmd := command(a, about{
		use: "audit " + argument, short: "List the changes that were made, newest first",
		example: kind + " audit " + sample + " --from '1d ago'", operations: "list-" + kind + "-audit", paged: true,
	}, func(c call) ([]wire.AuditEntry, error) {
		return listed(c, func(p client.Page) (wire.List[wire.AuditEntry], error) {
			return get(c.Client, c.ctx, c.args[0], filter, p)
		})
	}, rows("TIME  ACTOR  ACTION  SUBJECT  REASON  CHANGED", func(e wire.AuditEntry) []any {
		return []any{e.At, e.Actor, e.Action, e.Subject, e.Why, strings.Join(e.Changed, ", ")}
	}))
	cmd.Flags().StringVar(&filter.Subject, "subject", "", "only changes to this")
	cmd.Flags().StringVar(&filter.Action, "action", "", "only this action")
	return periodFlags(cmd, &filter.Period)
}

func (a *app) key() *cobra.Command {
	var request wire.KeyRequest
	show := rows("ID  NAME  ROLE  CREATED  EXPIRES", func(k wire.Key) []any { return []any{k.ID, k.Name, k.Role, k.Created, k.Expires} })
	create := command(a, about{
		use: "create TENANT NAME", short: "Make an API key, and print it this once", example: "key create acme ci --role editor --expires-in 90d",
		operations: "create-key", audited: true,
	}, func(c call) (wire.Key, error) {
		request.Name = c.args[1]
		return c.CreateKey(c.ctx, c.args[0], request, c.because())
	}, func(w io.Writer, k wire.Key) { fmt.Fprintln(w, k.Key) })
	create.Flags().StringVar((*string)(&request.Role), "role", string(wire.Viewer), "viewer, editor or operator")
	create.Flags().TextVar(&request.ExpiresIn, "expires-in", span.Duration(0), "how `long` it works (default until revoked)")
	create.Flag("expires-in").DefValue = ""
	return group("key", "Manage a tenant's API keys", nonzero(create, "expires-in"),
		command(a, about{use: "list TENANT", short: "List a tenant's keys", example: "key list acme", operations: "list-keys", paged: true},
			func(c call) ([]wire.Key, error) {
				return listed(c, func(p client.Page) (wire.List[wire.Key], error) { return c.Keys(c.ctx, c.args[0], p) })
			}, show),
		command(a, about{use: "get TENANT ID", short: "Show a key's name, role and expiry", example: "key get acme ID", operations: "get-key"},
			func(c call) (wire.Key, error) { return c.KeyInfo(c.ctx, c.args[0], c.args[1]) }, one(show)),
		command(a, about{
			use: "revoke TENANT ID", short: "Revoke a key", example: "key revoke acme ID",
			operations: "revoke-key", audited: true, ask: "Revoke %s's key %s?",
		}, func(c call) (outcome, error) {
			return said("Revoked "+c.args[1], c.RevokeKey(c.ctx, c.args[0], c.args[1], c.because()))
		}, showOutcome),
	)
}
