package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// ledgersPerPage is small, since a ledger reads every fire that it counts.
const ledgersPerPage = 20

func listFires(v *visit) error {
	from, badFrom := v.moment("from", schedule.UTC())
	to, badTo := v.moment("to", schedule.UTC())
	var list wire.List[wire.Fire]
	err := cmp.Or(badFrom, badTo)
	if err == nil {
		list, err = v.api.Fires(v.ctx, v.Tenant, client.FireFilter{
			Trigger: v.Query("trigger"), Class: fire.Class(v.Query("class")), State: fire.State(v.Query("state")),
			Reason: fire.Reason(v.Query("reason")), Batch: v.Query("batch"), Period: client.Period{From: from, To: to},
		}, v.paging())
	}
	return renderList(v, page{Template: "fires", Title: "Fires", Tab: "/fires", Live: true}, list, err)
}

func showFire(v *visit) error {
	f, err := v.api.Fire(v.ctx, v.Tenant, v.r.PathValue("key"))
	if err != nil {
		return err
	}
	return v.render(page{Template: "fire", Title: "Fire", Tab: "/fires", Live: !f.State.Finished(), Data: f})
}

func explain(v *visit) error {
	var data struct {
		wire.Explanation
		Ledger wire.Ledger
		Last   lookback
		// Zone is the trigger's, in which a time is read unless the visitor chooses UTC.
		Zone string
	}
	p := page{Template: "explain", Title: "Explain " + v.Trigger, Tab: "/triggers"}
	clock, err := v.triggerClock()
	if err != nil {
		return err
	}
	if data.Zone = clock.Location().String(); v.Query("zone") == "UTC" {
		clock = schedule.UTC()
	}
	at, err := v.moment("at", clock)
	if err == nil {
		data.Explanation, err = v.api.Explain(v.ctx, v.Tenant, v.Trigger, at)
	}
	if p.Problem, err = filterProblem(err); err != nil {
		return err
	}
	data.Last = v.lookback("24h", "1h", "24h", "7d", "30d")
	if data.Ledger, err = v.api.LedgerPart(v.ctx, v.Tenant, v.Trigger, data.Last.period); err != nil {
		return err
	}
	p.Data = data
	return v.render(p)
}

func listLedgers(v *visit) error {
	last := v.lookback("1h", "1h", "24h", "7d", "30d")
	list, err := v.api.LedgerParts(v.ctx, v.Tenant, last.period, client.Page{Cursor: v.Query("cursor"), Limit: ledgersPerPage})
	if err != nil {
		return err
	}
	return v.render(page{Template: "ledger", Title: "Ledger", Tab: "/ledger", Next: list.Next, Data: struct {
		Ledgers []wire.Ledger
		Last    lookback
	}{list.Items, last}})
}

func listBacklog(v *visit) error {
	status, err := v.api.TenantStatus(v.ctx, v.Tenant)
	if err != nil {
		return err
	}
	list, err := v.api.Backlog(v.ctx, v.Tenant, "", v.paging())
	if err != nil {
		return err
	}
	lane := slices.IndexFunc(status.Lanes, func(l wire.LaneStatus) bool { return l.Lane == string(fire.CatchUp) })
	return v.render(page{Template: "backlog", Title: "Backlog", Tab: "/backlog", Live: true, Next: list.Next, Data: struct {
		Missed int64
		Lane   wire.LaneStatus
		Ranges []wire.BacklogRange
	}{status.Backlog, status.Lanes[lane], list.Items}})
}

func listBatches(v *visit) error {
	p := page{Template: "batches", Title: "Jobs and batches", Tab: "/batches", Live: true}
	if id := v.Query("job"); id != "" {
		job, err := v.api.Job(v.ctx, v.Tenant, id)
		switch status := client.StatusOf(err); {
		case err == nil:
			return v.redirect(v.Home() + "/fires/" + job.Fire.Key)
		case status == http.StatusNotFound, status == http.StatusUnprocessableEntity:
			p.Problem = problemOf(v.ctx, err)
			return v.render(p)
		default:
			return err
		}
	}
	list, err := v.api.Batches(v.ctx, v.Tenant, v.Query("kind"), v.paging())
	return renderList(v, p, list, err)
}

func showBatch(v *visit) error {
	batch, err := v.api.Batch(v.ctx, v.Tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	fires, err := v.api.Fires(v.ctx, v.Tenant, client.FireFilter{Batch: batch.ID}, client.Page{Limit: recentFires})
	if err != nil {
		return err
	}
	return v.render(page{Template: "batch", Title: "Batch", Tab: "/batches", Live: batch.Remaining > 0, Data: struct {
		wire.Batch
		Fires []wire.Fire
	}{batch, fires.Items}})
}

func listAudit(v *visit) error {
	list, name := v.api.TenantAudit, v.Tenant
	if v.Pool != "" {
		list, name = v.api.PoolAudit, v.Pool
	}
	entries, err := list(v.ctx, name, client.AuditFilter{Subject: v.Query("subject"), Action: v.Query("action")}, v.paging())
	return renderList(v, page{Template: "audit", Title: "Audit", Tab: "/audit"}, entries, err)
}

type change struct{ Field, Before, After string }

// changes lists the fields that differ between the two sides of an audit entry,
// and the secret ones that changed though they look the same.
func changes(e wire.AuditEntry) (list []change) {
	before, after := flatten(e.Before), flatten(e.After)
	before[inWords], after[inWords] = cronWords(e.Before), cronWords(e.After)
	fields := maps.Clone(before)
	maps.Copy(fields, after)
	for _, name := range e.Changed {
		fields[name] = ""
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if before[name] != after[name] {
			list = append(list, change{name, before[name], after[name]})
		} else if slices.Contains(e.Changed, name) {
			list = append(list, change{Field: name, After: "changed, and not shown"})
		}
	}
	return list
}

// inWords names the line of a change that follows its cron expression.
const inWords = "cron, in words"

// cronWords says when an audited trigger fires, if it has a cron expression.
func cronWords(resource json.RawMessage) string {
	var spec schedule.Spec
	if json.Unmarshal(resource, &spec) != nil || spec.Cron == "" {
		return ""
	}
	return spec.Words(time.Time{})
}

// flatten maps the dotted path of each value in a JSON document to its text.
func flatten(document json.RawMessage) values {
	flat := values{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var object map[string]json.RawMessage
		if len(value) == 0 || json.Unmarshal(value, &object) == nil {
			for name, inner := range object {
				walk(path+"."+name, inner)
			}
			return
		}
		text := string(value)
		_ = json.Unmarshal(value, &text) // anything but a string stays as it is written
		flat[path[min(len(path), 1):]] = text
	}
	walk("", document)
	return flat
}
