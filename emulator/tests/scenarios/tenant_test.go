package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	minutely = `{"cron": "* * * * *"}`
	hourly   = `{"cron": "@hourly"}`
	yearly   = `{"cron": "@yearly"}`
)

// tenant makes the administrator's requests about one tenant.
type tenant struct {
	s    *scenario
	name string
}

func (s *scenario) tenant(name, spec string) tenant {
	must(s.API.PutTenant(s.ctx, name, parse[wire.TenantSpec](spec)))
	return tenant{s, name}
}

func (t tenant) set(patch string) { must(t.s.API.PatchTenant(t.s.ctx, t.name, []byte(patch))) }
func (t tenant) suspend()         { must(t.s.API.SuspendTenant(t.s.ctx, t.name)) }

func (t tenant) unsuspend(backlog wire.BacklogChoice) {
	must(t.s.API.ResumeTenant(t.s.ctx, t.name, wire.Resumption{Backlog: backlog}))
}

// as makes an API key with a role, and returns a client that uses it.
func (t tenant) as(name string, role wire.Role) *client.Client {
	return t.s.Client(must(t.s.API.CreateKey(t.s.ctx, t.name, wire.KeyRequest{Name: name, Role: role})).Key)
}

// triggerSpec is a trigger with no smear whose target follows a script, with spec laid over it.
func triggerSpec(spec, script string) wire.TriggerSpec {
	return parse[wire.TriggerSpec](`{"jitter": "0s", "target": `+scriptedTarget(script)+`}`, spec)
}

func (t tenant) put(trigger, spec, script string) wire.Trigger {
	return must(t.s.API.PutTrigger(t.s.ctx, t.name, trigger, triggerSpec(spec, script)))
}

// putMany makes the triggers prefix0000, prefix0001 and so on.
func (t tenant) putMany(n int, prefix, spec, script string) {
	all, shared := make([]wire.NamedTrigger, n), triggerSpec(spec, script)
	for i := range all {
		all[i] = wire.NamedTrigger{Name: fmt.Sprintf("%s%04d", prefix, i), TriggerSpec: shared}
	}
	for some := range slices.Chunk(all, wire.MaxApply) {
		must(t.s.API.ApplyTriggers(t.s.ctx, t.name, wire.ApplyRequest{Put: some}))
	}
}

func (t tenant) patch(trigger, patch string) wire.Trigger {
	return must(t.s.API.PatchTrigger(t.s.ctx, t.name, trigger, []byte(patch)))
}

func (t tenant) pause(trigger string)  { must(t.s.API.PauseTrigger(t.s.ctx, t.name, trigger)) }
func (t tenant) resume(trigger string) { must(t.s.API.ResumeTrigger(t.s.ctx, t.name, trigger)) }
func (t tenant) delete(trigger string) { check(t.s.API.DeleteTrigger(t.s.ctx, t.name, trigger)) }

func (t tenant) run(trigger string) (key string) {
	return must(t.s.API.RunTrigger(t.s.ctx, t.name, trigger)).Key
}

// windowOfLast is the window that ends at the scenario's beginning.
func windowOfLast(length time.Duration) wire.BackfillRequest {
	return wire.BackfillRequest{From: midnight.Add(-length), To: midnight, Reason: "the warehouse lost a day"}
}

func (t tenant) backfill(trigger string, window wire.BackfillRequest) (batch string) {
	return must(t.s.API.Backfill(t.s.ctx, t.name, trigger, window)).ID
}

func (t tenant) redrive(filter string) wire.Batch {
	return must(t.s.API.Redrive(t.s.ctx, t.name, parse[wire.RedriveRequest](filter)))
}

// jobsRequest is n jobs with the given settings, whose target follows a script.
func jobsRequest(n int, settings, script string) wire.JobsRequest {
	return wire.JobsRequest{
		Jobs: make([]wire.JobSpec, n), Defaults: parse[wire.JobSettings](`{"target": `+scriptedTarget(script)+`}`, settings),
	}
}

func (t tenant) submit(n int, settings, script string) wire.Submission {
	return must(t.s.API.SubmitJobs(t.s.ctx, t.name, jobsRequest(n, settings, script)))
}

// job submits one job, and returns its fire's key.
func (t tenant) job(settings, script string) (key string) {
	return t.submit(1, settings, script).Jobs[0].Key
}

// occupy submits jobs that each hold a slot for a while.
func (t tenant) occupy(slots int, length string) {
	t.submit(slots, `{"timeout": "29m"}`, "200 in "+length)
}

// calls returns what the target of a trigger saw, or with "" all of the tenant's.
func (t tenant) calls(trigger string) virtual.Calls { return t.s.Calls().Of(t.name, trigger) }

func (t tenant) status() wire.TenantStatus { return must(t.s.API.TenantStatus(t.s.ctx, t.name)) }
func (t tenant) fire(key string) wire.Fire { return must(t.s.API.Fire(t.s.ctx, t.name, key)) }

func (t tenant) explain(trigger, clock string) wire.Explanation {
	return must(t.s.API.Explain(t.s.ctx, t.name, trigger, at(clock)))
}

func (t tenant) ledger(trigger string) wire.Ledger {
	return must(t.s.API.Ledger(t.s.ctx, t.name, trigger, client.Period{}))
}

// audit lists the entries of one action, newest first.
func (t tenant) audit(action string) []wire.AuditEntry {
	return must(t.s.API.TenantAudit(t.s.ctx, t.name, client.AuditFilter{Action: action}, client.Page{})).Items
}

// progress reads like "cancelled: 3 succeeded, 7 dropped".
func (t tenant) progress(batch string) string {
	b := must(t.s.API.Batch(t.s.ctx, t.name, batch))
	var parts []string
	for i, n := range []int64{b.Succeeded, b.Failed, b.Cancelled, b.Dropped, b.Remaining} {
		if n != 0 {
			parts = append(parts, fmt.Sprint(n, []string{" succeeded", " failed", " cancelled", " dropped", " remaining"}[i]))
		}
	}
	return fmt.Sprintf("%s: %s", b.State, strings.Join(parts, ", "))
}

// fires lists every match, oldest first.
func (t tenant) fires(filter client.FireFilter) []wire.Fire {
	all := must(client.Collect(func(page client.Page) (wire.List[wire.Fire], error) {
		return t.s.API.Fires(t.s.ctx, t.name, filter, page)
	}))
	slices.Reverse(all)
	return all
}

// describeState reads like "catch-up waiting (catch_up_cap)".
func describeState(f wire.Fire) string {
	if f.Reason == "" {
		return fmt.Sprint(f.Class, " ", f.State)
	}
	return fmt.Sprintf("%s %s (%s)", f.Class, f.State, f.Reason)
}

// wantHistory checks a trigger's fires and skipped ranges, oldest first.
func (t tenant) wantHistory(trigger string, want ...string) {
	t.s.Helper()
	var got []string
	for _, f := range t.fires(client.FireFilter{Trigger: trigger}) {
		when := clock(f.Instant)
		if f.Count > 1 {
			when += " to " + clock(f.Through)
		}
		got = append(got, when+" "+describeState(f))
	}
	equal(t.s, "the history of "+trigger, strings.Join(got, "\n     "), strings.Join(want, "\n     "))
}

type stateCounts map[string]int

// wantStates counts the instants of a trigger, or with "" all of the tenant's work, by describeState.
func (t tenant) wantStates(trigger string, want stateCounts) {
	t.s.Helper()
	got := stateCounts{}
	for _, f := range t.fires(client.FireFilter{Trigger: trigger}) {
		got[describeState(f)] += max(int(f.Count), 1)
	}
	equal(t.s, "the states of "+t.name+"/"+trigger, got, want)
}

// wantStarts checks, to the second, when the target was called.
func (t tenant) wantStarts(trigger string, want ...string) {
	t.s.Helper()
	equal(t.s, "the calls of "+t.name+"/"+trigger, mapSlice(t.calls(trigger), func(c virtual.Call) string { return clock(c.Start) }), want)
}

// clock shows the date only if it is not the first day.
func clock(t time.Time) string {
	return strings.TrimPrefix(t.UTC().Format(time.DateTime), midnight.Format(time.DateOnly)+" ")
}
