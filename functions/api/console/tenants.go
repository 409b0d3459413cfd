package console

import (
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	// searchedTenants is how many tenants one page of a search looks through.
	searchedTenants = 1000
	recentFires     = 10
)

func listTenants(v *visit) error {
	paging, sought := v.paging(), strings.ToLower(v.Query("q"))
	if sought != "" {
		paging.Limit = searchedTenants
	}
	list, err := v.api.Tenants(v.ctx, v.Query("pool"), paging)
	list.Items = slices.DeleteFunc(list.Items, func(t wire.Tenant) bool { return !strings.Contains(strings.ToLower(t.Name), sought) })
	return renderList(v, page{Template: "tenants", Title: "Tenants"}, list, err)
}

func showTenant(v *visit) (err error) {
	var data struct {
		wire.TenantStatus
		Spec     wire.Tenant
		Late     latenessReport
		Failures wire.List[wire.Fire]
	}
	if data.TenantStatus, err = v.api.TenantStatus(v.ctx, v.Tenant); err != nil {
		return err
	}
	if data.Spec, err = v.api.Tenant(v.ctx, v.Tenant); err != nil {
		return err
	}
	if data.Late, err = recentLateness(v, "15m", "15m", "1h", "6h"); err != nil {
		return err
	}
	failed := client.FireFilter{State: fire.Failed, Period: client.Period{From: v.Now.Add(-day)}}
	if data.Failures, err = v.api.Fires(v.ctx, v.Tenant, failed, client.Page{Limit: recentFires / 2}); err != nil {
		return err
	}
	return v.render(page{Template: "tenant", Title: "Overview", Live: true, Data: data})
}

func listTriggers(v *visit) error {
	list, err := v.api.Triggers(v.ctx, v.Tenant, v.Query("q"), v.paging())
	return renderList(v, page{Template: "triggers", Title: "Triggers", Tab: "/triggers", Live: true}, list, err)
}

func showTrigger(v *visit) (err error) {
	var data struct {
		wire.Trigger
		Coming coming
		Fires  wire.List[wire.Fire]
	}
	if data.Trigger, err = v.api.Trigger(v.ctx, v.Tenant, v.Trigger); err != nil {
		return err
	}
	if next := data.Trigger.Next; next != nil {
		data.Coming = comingInstants(v, wire.PreviewRequest{
			Spec: data.Spec, Tenant: v.Tenant, Trigger: v.Trigger, After: next.Instant.Add(-time.Millisecond),
		})
	}
	if data.Fires, err = v.api.Fires(v.ctx, v.Tenant, client.FireFilter{Trigger: v.Trigger}, client.Page{Limit: recentFires}); err != nil {
		return err
	}
	return v.render(page{Template: "trigger", Title: v.Trigger, Tab: "/triggers", Live: true, Data: data})
}

// coming is a schedule's next instants, or why it has none.
type coming struct {
	wire.Preview
	// Local holds the instants on the clocks of the schedule's zone, if it names one.
	Local   []string
	Problem string
}

func comingInstants(v *visit, req wire.PreviewRequest) (c coming) {
	req.Count = 5
	var err error
	if c.Preview, err = v.api.Preview(v.ctx, req); err != nil {
		return coming{Problem: problemOf(v.ctx, err).Detail}
	}
	if clock, err := req.Clock(); err == nil && !clock.IsUTC() {
		for _, instant := range c.Instants {
			c.Local = append(c.Local, instant.In(clock.Location()).Format("Mon 2 Jan 15:04 MST"))
		}
	}
	return c
}
