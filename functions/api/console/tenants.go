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

func listTenants(req *request) error {
	paging, search := req.paging(), strings.ToLower(req.Query("q"))
	if search != "" {
		paging.Limit = searchedTenants
	}
	list, err := req.api.Tenants(req.ctx, req.Query("pool"), paging)
	list.Items = slices.DeleteFunc(list.Items, func(t wire.Tenant) bool { return !strings.Contains(strings.ToLower(t.Name), search) })
	return renderList(req, page{Template: "tenants", Title: "Tenants"}, list, err)
}

func showTenant(req *request) error {
	var data struct {
		wire.TenantStatus
		Spec     wire.Tenant
		Late     latenessReport
		Failures wire.List[wire.Fire]
	}
	failed := client.FireFilter{State: fire.Failed, Period: client.Period{From: req.Now.Add(-day)}}
	if err := together(
		func() (err error) { data.TenantStatus, err = req.api.TenantStatus(req.ctx, req.Tenant); return err },
		func() (err error) { data.Spec, err = req.api.Tenant(req.ctx, req.Tenant); return err },
		func() (err error) { data.Late, err = recentLateness(req, "15m", "15m", "1h", "6h"); return err },
		func() (err error) {
			data.Failures, err = req.api.Fires(req.ctx, req.Tenant, failed, client.Page{Limit: recentFires / 2})
			return err
		},
	); err != nil {
		return err
	}
	return req.render(page{Template: "tenant", Title: "Overview", Live: true, Data: data})
}

func listTriggers(req *request) error {
	list, err := req.api.Triggers(req.ctx, req.Tenant, req.Query("q"), req.paging())
	return renderList(req, page{Template: "triggers", Title: "Triggers", Tab: "/triggers", Live: true}, list, err)
}

func showTrigger(req *request) error {
	var data struct {
		wire.Trigger
		Upcoming upcoming
		Fires    wire.List[wire.Fire]
	}
	if err := together(
		func() (err error) { data.Trigger, err = req.api.Trigger(req.ctx, req.Tenant, req.Trigger); return err },
		func() (err error) {
			data.Fires, err = req.api.Fires(req.ctx, req.Tenant, client.FireFilter{Trigger: req.Trigger}, client.Page{Limit: recentFires})
			return err
		},
	); err != nil {
		return err
	}
	if next := data.Trigger.Next; next != nil {
		data.Upcoming = upcomingInstants(req, wire.PreviewRequest{
			Spec: data.Spec, Tenant: req.Tenant, Trigger: req.Trigger, After: next.Instant.Add(-time.Millisecond),
		})
	}
	return req.render(page{Template: "trigger", Title: req.Trigger, Tab: "/triggers", Live: true, Data: data})
}

// upcoming is a schedule's next instants, or why it has none.
type upcoming struct {
	wire.Preview
	// Local holds the instants in the schedule's time zone, unless that is UTC.
	Local   []string
	Problem string
}

func upcomingInstants(req *request, preview wire.PreviewRequest) (next upcoming) {
	preview.Count = 5
	var err error
	if next.Preview, err = req.api.Preview(req.ctx, preview); err != nil {
		return upcoming{Problem: problemOf(req.ctx, err).Detail}
	}
	if clock, err := preview.Clock(); err == nil && !clock.IsUTC() {
		for _, instant := range next.Instants {
			next.Local = append(next.Local, instant.In(clock.Location()).Format("Mon 2 Jan 15:04 MST"))
		}
	}
	return next
}
