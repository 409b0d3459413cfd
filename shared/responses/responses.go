// Package responses takes a request's secrets out of a text that arrives after
// the call, when the request is no longer at hand: a worker's message, or a
// response that an earlier release stored.
package responses

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/seal"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const (
	auditPage       = 100
	maxAuditEntries = 2000
)

// Redact rewrites the Response of attempts, going by their ID and Started. It
// hides the whole of one whose request may have had header values that are gone.
func Redact(r table.Reader, sealer *seal.Sealer, attempts []*store.Attempt) error {
	type tenantsWork struct{ jobs, triggers []*store.Attempt }
	tenants := map[string]*tenantsWork{}
	for _, a := range attempts {
		work := cmp.Or(tenants[a.Tenant], &tenantsWork{})
		if tenants[a.Tenant] = work; a.Trigger == "" {
			work.jobs = append(work.jobs, a)
		} else {
			work.triggers = append(work.triggers, a)
		}
	}
	for name, work := range tenants {
		t := tenant{r, sealer, name}
		if err := cmp.Or(t.redactJobs(work.jobs), t.redactTriggers(work.triggers)); err != nil {
			return err
		}
	}
	return nil
}

type tenant struct {
	r      table.Reader
	sealer *seal.Sealer
	name   string
}

func (t tenant) redactJobs(attempts []*store.Attempt) error {
	keys := make([]table.Key, len(attempts))
	for i, a := range attempts {
		keys[i] = table.Key{t.name, a.Job()}
	}
	jobs, err := store.Readable(store.Jobs.GetMany(t.r, keys))
	for i, job := range jobs {
		if job == nil || !job.Instant.Equal(attempts[i].Instant) {
			hide(attempts[i])
		} else if opened, err := store.OpenTarget(t.sealer, t.name, job.Target); err != nil {
			hide(attempts[i])
		} else {
			redact(attempts[i], opened)
		}
	}
	return err
}

func (t tenant) redactTriggers(attempts []*store.Attempt) error {
	places := map[string]int{}
	var keys []table.Key
	for _, a := range attempts {
		if _, known := places[a.Trigger]; !known {
			places[a.Trigger], keys = len(keys), append(keys, table.Key{t.name, a.Trigger})
		}
	}
	triggers, err := store.Readable(store.Triggers.GetMany(t.r, keys))
	if err != nil {
		return err
	}
	outlines, err := store.ReadPairs(t.r, store.Outlines, triggers...)
	if err != nil {
		return err
	}
	targets, unreadable := make([][]target.Target, len(triggers)), make([]bool, len(triggers))
	for i, pair := range outlines {
		unreadable[i] = triggers[i] != nil && pair[0] == nil
		for _, outline := range pair {
			if outline != nil {
				opened, err := store.OpenTarget(t.sealer, t.name, outline.Abridged)
				targets[i], unreadable[i] = append(targets[i], opened), unreadable[i] || err != nil
			}
		}
	}
	var changedSince []*store.Attempt
	for _, a := range attempts {
		i := places[a.Trigger]
		if redact(a, targets[i]...); unreadable[i] {
			hide(a)
		} else if triggers[i] == nil || triggers[i].Updated.After(a.Started) {
			changedSince = append(changedSince, a)
		}
	}
	tooOld, err := t.hideReplaced(changedSince)
	for _, a := range tooOld {
		if i := places[a.Trigger]; triggers[i] == nil || slices.ContainsFunc(targets[i], target.Target.HasSecretFields) {
			hide(a)
		}
	}
	return err
}

func redact(a *store.Attempt, targets ...target.Target) {
	if string(a.Response) != target.Redacted {
		a.Response = []byte(target.RedactQuotes(string(a.Response), targets...))
	}
}

func hide(a *store.Attempt) { a.Response = []byte(target.Redacted) }

// hideReplaced reads the audit log, newest first, for the changes that took
// header values from the attempts' triggers. It returns those that lie too far back to tell.
func (t tenant) hideReplaced(attempts []*store.Attempt) (tooOld []*store.Attempt, err error) {
	span := table.Range{Prefix: table.Key{t.name}, Limit: auditPage}
	for read := 0; len(attempts) > 0 && read < maxAuditEntries; read += auditPage {
		entries, err := store.Readable(store.Audit.Scan(t.r, span))
		if err != nil {
			return nil, err
		}
		var reached time.Time
		if len(entries) == auditPage {
			last := entries[auditPage-1]
			reached, span.After = last.At, table.Key{last.At, last.ID}
		}
		entries = slices.DeleteFunc(entries, func(e *store.AuditEntry) bool { return !replacesValues(e) })
		attempts = slices.DeleteFunc(attempts, func(a *store.Attempt) bool {
			replaced := slices.ContainsFunc(entries, func(e *store.AuditEntry) bool { return e.Subject == a.Trigger && e.At.After(a.Started) })
			if replaced {
				hide(a)
			}
			return replaced || !reached.After(a.Started)
		})
	}
	return attempts, nil
}

// replacesValues reports whether a change may have touched a trigger's headers or
// attributes. Without a list of changed fields, it is enough that there were some.
func replacesValues(e *store.AuditEntry) bool {
	if e.Action != "trigger.update" && e.Action != "trigger.delete" {
		return false
	}
	fields := cmp.Or(strings.Join(e.Changed, " "), e.Before)
	return e.DetailBytes > 0 || strings.Contains(fields, "headers") || strings.Contains(fields, "attributes")
}
