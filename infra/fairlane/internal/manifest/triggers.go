package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// maxRequestBytes is half of what the API takes in one request.
const maxRequestBytes = 8 << 20

func storedTriggers(ctx context.Context, api *client.Client, tenant string) iter.Seq2[wire.Trigger, error] {
	return client.All(func(page client.Page) (wire.List[wire.Trigger], error) { return api.Triggers(ctx, tenant, "", page) })
}

func (p *tenantPlan) compareTriggers(ctx context.Context) error {
	stored, active := map[string]wire.Trigger{}, 0
	p.stored = stored
	if p.before != nil {
		for t, err := range storedTriggers(ctx, p.api, p.Name) {
			if err != nil {
				return err
			}
			stored[t.Name] = t
			active += count(t.Active)
		}
	}
	// A dry run goes by the stored grants and quota. What needs the new ones is judged here.
	var steady, growing, unasked []Trigger
	total, unlisted := active, maps.Clone(stored)
	for _, t := range p.Triggers {
		delete(unlisted, t.Name)
		was := stored[t.Name]
		if t.Cron == schedule.Unambiguous(was.Cron) {
			t.Cron = was.Cron // as export spells it
		}
		if t.Every != 0 && t.StartAt.Equal(was.Anchored(was.Created).StartAt) {
			t.StartAt = was.StartAt // which export adds
		}
		growth := count(p.hasInstantLeft(t)) - count(was.Active)
		total += growth
		switch errs := append(t.Check(&p.after.Grants), p.checkAgainst(t, was.TriggerSpec)...); {
		case len(errs) > 0:
			p.note(&t.Source, errs...)
		case p.before == nil || p.save && len(t.Check(&p.before.Grants)) > 0:
			unasked = append(unasked, t)
		case growth > 0:
			growing = append(growing, t)
		default:
			steady = append(steady, t)
		}
	}
	if p.options.Prune {
		p.deletes = slices.Sorted(maps.Keys(unlisted))
		for _, t := range unlisted {
			total -= count(t.Active)
		}
	}
	if limit := p.after.Quotas.Triggers; total > limit && (total > active || len(growing) > 0) {
		p.note(&p.Source, invalid.Field("quotas.triggers", "%q would have %d active triggers, and its quota is %d", p.Name, total, limit))
	}
	if p.before != nil {
		room := min(max(p.before.Quotas.Triggers-active, 0), len(growing))
		unasked = append(unasked, growing[room:]...)
		if err := p.dryRun(ctx, append(steady, growing[:room]...)); err != nil {
			return err
		}
	}
	for _, t := range unasked {
		p.put(t, foresee(t, stored))
	}
	p.options.Progress(len(unasked))
	for _, name := range p.deletes {
		p.changes = append(p.changes, Change{Kind: TriggerKind, Tenant: p.Name, Name: name, Effect: wire.Deleted})
	}
	slices.SortFunc(p.changes[1:], func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (p *tenantPlan) hasInstantLeft(t Trigger) bool {
	s, err := schedule.New(t.Spec, schedule.Identity{Tenant: p.Name, Trigger: t.Name, Created: p.options.Now})
	if err != nil {
		return false
	}
	_, ok := s.Next(p.options.Now)
	return ok
}

// checkAgainst finds what is wrong given the stored trigger, which is zero for a new one.
func (p *tenantPlan) checkAgainst(t Trigger, was wire.TriggerSpec) []error {
	_, errs := t.Restore(was)
	if err := t.named().CheckNewSchedule(was.Spec, p.options.Now); err != nil {
		return append([]error{err}, errs...)
	}
	return errs
}

// foresee stands in for a dry run. It cannot compare secrets, so it takes a
// stored trigger to change.
func foresee(t Trigger, stored map[string]wire.Trigger) wire.AppliedTrigger {
	was, exists := stored[t.Name]
	if !exists {
		return wire.AppliedTrigger{Effect: wire.Created}
	}
	t.Paused = cmp.Or(t.Paused, was.Paused)
	_, fields := difference(exported(was.TriggerSpec, false), exported(t.TriggerSpec, false))
	return wire.AppliedTrigger{Effect: wire.Updated, Fields: fields}
}

func (p *tenantPlan) put(t Trigger, result wire.AppliedTrigger) {
	change := Change{Kind: TriggerKind, Tenant: p.Name, Name: t.Name, Effect: result.Effect, Fields: t.hide(result.Fields)}
	if was := p.stored[t.Name]; result.Effect != wire.Unchanged && !slices.ContainsFunc(wire.ScheduleFields, t.fromEnvironment) {
		if words := t.Words(was.Created); words != was.InWords || t.Cron != was.Cron {
			change.InWords, change.Ended = words, !p.hasInstantLeft(t)
		}
	}
	p.changes = append(p.changes, change)
	if result.Effect != wire.Unchanged {
		p.puts = append(p.puts, t)
	}
}

// dryRun has the server judge triggers. It names one fault at a time, so the
// rest of a refused batch is asked about again.
func (p *tenantPlan) dryRun(ctx context.Context, triggers []Trigger) error {
	for batch := range batches(triggers) {
		p.options.Progress(len(batch))
		for len(batch) > 0 && !p.full() {
			applied, err := p.api.ApplyTriggers(ctx, p.Name, wire.ApplyRequest{Put: named(batch), DryRun: true})
			if i, fault := blame(batch, err); fault != nil {
				p.add(fault)
				batch = slices.Concat(batch[:i], batch[i+1:])
				continue
			} else if err != nil {
				return err
			}
			for i, t := range batch {
				p.put(t, applied.Triggers[i])
			}
			break
		}
	}
	return nil
}

// applyTriggers deletes first, to make room under the quota.
func (p *tenantPlan) applyTriggers(ctx context.Context, why wire.Why, progress func(int)) error {
	for names := range slices.Chunk(p.deletes, wire.MaxApply) {
		if _, err := p.api.ApplyTriggers(ctx, p.Name, wire.ApplyRequest{Delete: names, Why: why}); err != nil {
			return err
		}
		progress(len(names))
	}
	for batch := range batches(p.puts) {
		_, err := p.api.ApplyTriggers(ctx, p.Name, wire.ApplyRequest{Put: named(batch), Why: why})
		if _, fault := blame(batch, err); fault != nil {
			return fault
		} else if err != nil {
			return err
		}
		progress(len(batch))
	}
	return nil
}

// batches cuts triggers into runs that fit one request.
func batches(triggers []Trigger) iter.Seq[[]Trigger] {
	return func(yield func([]Trigger) bool) {
		start, size := 0, 0
		for i, t := range triggers {
			own := len(encode(t))
			if size += own; i > start && (i-start == wire.MaxApply || size > maxRequestBytes) {
				if !yield(triggers[start:i]) {
					return
				}
				start, size = i, own
			}
		}
		if start < len(triggers) {
			yield(triggers[start:])
		}
	}
}

func named(triggers []Trigger) []wire.NamedTrigger {
	puts := make([]wire.NamedTrigger, len(triggers))
	for i, t := range triggers {
		puts[i] = t.named()
	}
	return puts
}

var putField = regexp.MustCompile(`^put\[(\d+)\]\.?(.*)`)

// blame finds the trigger, and the line, that the server refused a batch for.
func blame(batch []Trigger, err error) (int, *problem) {
	if refusal, ok := errors.AsType[*wire.Problem](err); ok && len(refusal.Errors) > 0 {
		if match := putField.FindStringSubmatch(refusal.Errors[0].Field); match != nil {
			if i, err := strconv.Atoi(match[1]); err == nil && i < len(batch) {
				return i, batch[i].locate(invalid.Field(match[2], "%s", refusal.Errors[0].Message))
			}
		}
	}
	return 0, nil
}

// explain places the server's refusal of the item itself.
func (s *Source) explain(err error) error {
	refusal, ok := errors.AsType[*wire.Problem](err)
	switch {
	case !ok:
		return err
	case len(refusal.Errors) > 0 && refusal.Status != http.StatusTooManyRequests:
		return s.locate(invalid.Field(refusal.Errors[0].Field, "%s", refusal.Errors[0].Message))
	default:
		return fmt.Errorf("%s: %w", s.Position(), &wire.Problem{Status: refusal.Status, Detail: s.mask(refusal.Detail)})
	}
}
