package console

import (
	"cmp"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	liveTenants   = 12
	reportTenants = 100
)

// home goes straight to the caller's pool or tenant, if it has only one.
func home(v *visit) error {
	if !v.Caller.Administrator {
		for tenant := range v.Caller.Tenants {
			if len(v.Caller.Tenants) == 1 {
				return v.redirect("/tenants/" + tenant)
			}
		}
		return v.redirect("/tenants")
	}
	pools, err := v.api.Pools(v.ctx, client.Page{Limit: 2})
	if err != nil {
		return err
	}
	if len(pools.Items) == 1 {
		return v.redirect("/pools/" + pools.Items[0].Name)
	}
	return v.redirect("/pools")
}

func listPools(v *visit) error {
	pools, err := v.api.Pools(v.ctx, v.paging())
	statuses := wire.List[wire.PoolStatus]{Items: make([]wire.PoolStatus, len(pools.Items)), Next: pools.Next}
	for i := 0; i < len(pools.Items) && err == nil; i++ {
		statuses.Items[i], err = v.api.PoolStatus(v.ctx, pools.Items[i].Name, 1)
	}
	return renderList(v, page{Template: "pools", Title: "Pools", Live: true}, statuses, err)
}

func showPool(v *visit) error {
	status, err := v.api.PoolStatus(v.ctx, v.Pool, liveTenants)
	if err != nil {
		return err
	}
	// The busiest change places every second. This order keeps rows under the pointer.
	slices.SortFunc(status.Tenants, func(a, b wire.TenantSlots) int { return cmp.Compare(a.Tenant, b.Tenant) })
	late, err := recentLateness(v, "15m", "15m", "1h", "6h")
	if err != nil {
		return err
	}
	return v.render(page{Template: "pool", Title: "Live", Live: true, Data: struct {
		wire.PoolStatus
		Late latenessReport
	}{status, late}})
}

func showShares(v *visit) error {
	last := v.lookback("24h", "1h", "24h", "7d", "30d")
	report, err := v.api.Shares(v.ctx, v.Pool, last.period, reportTenants)
	if err != nil {
		return err
	}
	return v.render(page{Template: "shares", Title: "Share report", Tab: "/shares", Data: struct {
		wire.ShareReport
		Last lookback
	}{report, last}})
}

type latenessReport struct {
	wire.Lateness
	Last lookback
}

// recentLateness is that of the page's pool or tenant.
func recentLateness(v *visit, usual string, choices ...string) (r latenessReport, err error) {
	if r.Last = v.lookback(usual, choices...); v.Pool != "" {
		r.Lateness, err = v.api.PoolLateness(v.ctx, v.Pool, "", r.Last.period)
	} else {
		r.Lateness, err = v.api.TenantLateness(v.ctx, v.Tenant, "", r.Last.period)
	}
	return r, err
}

func showLateness(v *visit) error {
	late, err := recentLateness(v, "1h", "15m", "1h", "6h", "24h", "7d")
	if err != nil {
		return err
	}
	return v.render(page{Template: "lateness", Title: "Lateness", Tab: "/lateness", Data: late})
}
