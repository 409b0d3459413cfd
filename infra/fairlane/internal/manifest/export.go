package manifest

import (
	"context"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// ExportOptions steer Export.
type ExportOptions struct {
	// Tenant selects one tenant, without pools. The default is all that the caller may see.
	Tenant string
	// Payloads keeps bodies, message data and queries, which may hold secrets.
	Payloads bool
}

// Export reads a server's configuration, leaving out what equals its default.
func Export(ctx context.Context, api *client.Client, options ExportOptions) (*Config, error) {
	c := &Config{}
	if err := c.fetchSettings(ctx, api, options.Tenant); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelTenants)
	for i := range c.Tenants {
		group.Go(func() error {
			t := &c.Tenants[i]
			for stored, err := range storedTriggers(ctx, api, t.Name) {
				if err != nil {
					return within(TenantKind, t.Name, err)
				}
				trigger := Trigger{Name: stored.Name, TriggerSpec: withoutDefaults(stored.TriggerSpec)}
				for _, to := range trigger.targets {
					if !options.Payloads {
						redactPayloads(to)
					}
				}
				t.Triggers = append(t.Triggers, trigger)
			}
			return nil
		})
	}
	return c, group.Wait()
}

func (c *Config) fetchSettings(ctx context.Context, api *client.Client, only string) error {
	add := func(t wire.Tenant) {
		d, q := withDefaults(wire.TenantSpec{}).Quotas, &t.Quotas
		omit(&q.Triggers, d.Triggers)
		omit(&q.Rate, d.Rate)
		omit(&q.InFlight, d.InFlight)
		omit(&q.Backfill, d.Backfill)
		omit(&q.Waiting, d.Waiting)
		if t.Deleting == nil {
			c.Tenants = append(c.Tenants, Tenant{Name: t.Name, TenantSpec: t.TenantSpec, Triggers: []Trigger{}})
		}
	}
	if only != "" {
		t, err := api.Tenant(ctx, only)
		add(t)
		return err
	}
	for t, err := range client.All(func(page client.Page) (wire.List[wire.Tenant], error) { return api.Tenants(ctx, "", page) }) {
		if err != nil {
			return err
		}
		add(t)
	}
	caller, err := api.WhoAmI(ctx)
	if err != nil || !caller.Administrator {
		return err
	}
	pools, err := client.Collect(func(page client.Page) (wire.List[wire.Pool], error) { return api.Pools(ctx, page) })
	for _, p := range pools {
		c.Pools = append(c.Pools, Pool{Name: p.Name, PoolSpec: p.PoolSpec})
	}
	return err
}

func omit[T comparable](value *T, standard T) {
	if *value == standard {
		*value = *new(T)
	}
}

func withoutDefaults(t wire.TriggerSpec) wire.TriggerSpec {
	d := fire.Work{}.WithDefaults()
	omit(&t.Timeout, d.Timeout)
	omit(&t.Retry.Attempts, d.Retry.Attempts)
	omit(&t.Retry.MinBackoff, d.Retry.MinBackoff)
	omit(&t.Retry.MaxBackoff, d.Retry.MaxBackoff)
	omit(&t.Overlap, fire.OverlapAllow)
	omit(&t.CatchUp.Policy, schedule.PolicyAll)
	if t.CatchUp.Window.Std() == schedule.DefaultWindow {
		t.CatchUp.Window = 0
	}
	if t.Jitter != nil && t.Jitter.Std() == schedule.DefaultJitter {
		t.Jitter = nil
	}
	if t.Target.HTTP != nil {
		omit(&t.Target.HTTP.Method, http.MethodPost)
	}
	// "paused: false" would undo, at the next apply, a pause made in an incident.
	if t.Paused != nil && !*t.Paused {
		t.Paused = nil
	}
	return t
}

// redactPayloads hides what the server shows to editors. It has hidden headers
// and attributes already.
func redactPayloads(to target.Target) {
	payload := func(text *string, binary *[]byte) {
		if len(*text)+len(*binary) > 0 {
			*text, *binary = wire.Redacted, nil
		}
	}
	query := func(url *string) {
		if i := strings.IndexAny(*url, "?#"); i >= 0 {
			*url = (*url)[:i] + "?" + wire.Redacted
		}
	}
	if h := to.HTTP; h != nil {
		payload(&h.Body, &h.BodyBase64)
		if query(&h.URL); h.OIDC != nil {
			query(&h.OIDC.Audience)
		}
	}
	if to.PubSub != nil {
		payload(&to.PubSub.Data, &to.PubSub.DataBase64)
	}
}
