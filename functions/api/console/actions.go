package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// withReason makes f the form of an action that takes nothing but a reason.
func withReason(v *visit, role wire.Role, f form) (*form, error) {
	f.Sections = []section{{Fields: []field{reasonField}}}
	return &f, v.offer(role)
}

func pauseTrigger(v *visit) (*form, error) {
	return withReason(v, wire.Editor, form{
		Title: "Pause " + v.Trigger, Submit: "Pause", Back: v.triggerHome(), Tab: "/triggers",
		submit: func(s submission) (string, error) {
			_, err := v.api.PauseTrigger(v.ctx, v.Tenant, v.Trigger, client.Because(s.reason))
			return v.triggerHome() + "?done=paused", err
		},
	})
}

func resumeTrigger(v *visit) (*form, error) {
	return withReason(v, wire.Editor, form{
		Title: "Resume " + v.Trigger, Submit: "Resume", Back: v.triggerHome(), Tab: "/triggers",
		submit: func(s submission) (string, error) {
			_, err := v.api.ResumeTrigger(v.ctx, v.Tenant, v.Trigger, client.Because(s.reason))
			return v.triggerHome() + "?done=resumed", err
		},
	})
}

func runTrigger(v *visit) (*form, error) {
	return withReason(v, wire.Operator, form{
		Title: "Run " + v.Trigger + " now", Intro: "A manual run calls the target once, and takes the place of no scheduled fire.",
		Submit: "Run now", Back: v.triggerHome(), Tab: "/triggers",
		submit: func(s submission) (string, error) {
			f, err := v.api.RunTrigger(v.ctx, v.Tenant, v.Trigger, client.Because(s.reason), client.Idempotent(s.token))
			return v.Home() + "/fires/" + f.Key, err
		},
	})
}

func deleteTrigger(v *visit) (*form, error) {
	return withReason(v, wire.Editor, form{
		Title: "Delete " + v.Trigger + "?", Intro: "Its waiting fires are cancelled, and its history is kept. This cannot be undone.",
		Submit: "Delete trigger", Danger: true, Back: v.triggerHome(), Tab: "/triggers",
		submit: func(s submission) (string, error) {
			return v.Home() + "/triggers?done=deleted", v.api.DeleteTrigger(v.ctx, v.Tenant, v.Trigger, client.Because(s.reason))
		},
	})
}

// discardBacklog discards a trigger's backlog or, if the path names none, the tenant's.
func discardBacklog(v *visit) (*form, error) {
	f := form{
		Title: "Discard the whole backlog?", Intro: "The missed instants will never run. The ledger keeps them, with the reason discarded.",
		Submit: "Discard backlog", Danger: true, Back: v.Home() + "/backlog", Tab: "/backlog",
	}
	f.submit = func(s submission) (string, error) {
		if v.Trigger != "" {
			return f.Back + "?done=discarded", v.api.DiscardTriggerBacklog(v.ctx, v.Tenant, v.Trigger, client.Because(s.reason))
		}
		return f.Back + "?done=discarded", v.api.DiscardBacklog(v.ctx, v.Tenant, client.Because(s.reason))
	}
	if v.Trigger != "" {
		f.Title = "Discard the backlog of " + v.Trigger + "?"
	}
	return withReason(v, wire.Operator, f)
}

func cancelFire(v *visit) (*form, error) {
	f, err := v.api.Fire(v.ctx, v.Tenant, v.r.PathValue("key"))
	if err != nil {
		return nil, err
	}
	back := v.Home() + "/fires/" + f.Key
	return withReason(v, wire.Operator, form{
		Title: "Cancel this fire?", Intro: f.Key + " will not be tried again.", Submit: "Cancel fire", Danger: true, Back: back, Tab: "/fires",
		submit: func(s submission) (string, error) {
			_, err := v.api.CancelFire(v.ctx, v.Tenant, f.Key, client.Because(s.reason))
			return back + "?done=cancelled", err
		},
	})
}

func cancelRunning(v *visit) (*form, error) {
	back := v.Home() + "/batches"
	return withReason(v, wire.Operator, form{
		Title:  "Cancel every running fire?",
		Intro:  "This covers the fires of triggers as well as jobs. None is tried again. Workers are told to stop, and lose their slots within a minute. Waiting fires are left alone.",
		Submit: "Cancel running fires", Danger: true, Back: back, Tab: "/batches",
		submit: func(s submission) (string, error) {
			return back + "?done=cancelled", v.api.CancelRunning(v.ctx, v.Tenant, client.Because(s.reason))
		},
	})
}

func cancelBatch(v *visit) (*form, error) {
	b, err := v.api.Batch(v.ctx, v.Tenant, v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	back := v.Home() + "/batches/" + b.ID
	return withReason(v, wire.Operator, form{
		Title: "Cancel this batch?", Intro: fmt.Sprintf("Fires that have not finished: %s of %s.", count(b.Remaining), count(b.Count)),
		Submit: "Cancel batch", Danger: true, Back: back, Tab: "/batches",
		submit: func(s submission) (string, error) {
			_, err := v.api.CancelBatch(v.ctx, v.Tenant, b.ID, client.Because(s.reason))
			return back + "?done=cancelled", err
		},
	})
}

// batchForm makes f a form that counts or starts a batch, whose request is R.
// Its Values are suggestions, so every field is sent, changed or not.
func batchForm[R any](v *visit, f *form, start func(R, submission) (wire.Batch, error)) (*form, error) {
	f.Count, f.Tab = "Count first", "/batches"
	f.submit = func(s submission) (string, error) {
		all, err := edits(f.fields(), nil, s.values, v.Now)
		if err != nil {
			return "", err
		}
		delete(all, zoneName)
		req, err := decode[R](all)
		if err != nil {
			return "", err
		}
		batch, err := start(req, s)
		if err != nil || !s.dryRun {
			return v.Home() + "/batches/" + batch.ID, err
		}
		f.Outcome = "Fires that this would run: " + count(batch.Count) + ". Nothing has started."
		return "", nil
	}
	return f, v.offer(wire.Operator)
}

var (
	fromField = field{Name: "from", Label: "From", Kind: momentKind, Help: "A time, or a distance such as 7d ago."}
	toField   = field{Name: "to", Label: "To", Kind: momentKind, Help: "Exclusive."}
	zoneField = field{Name: zoneName, Label: "Time zone", Example: "UTC", Help: "Of From and To."}
)

func required(fields ...field) []field {
	for i := range fields {
		fields[i].Required = true
	}
	return fields
}

func backfill(v *visit) (*form, error) {
	clock, err := v.triggerClock()
	if err != nil {
		return nil, err
	}
	to := v.Now.Truncate(time.Minute)
	return batchForm(v, &form{
		Title: "Backfill " + v.Trigger, Submit: "Start backfill", Back: v.triggerHome(),
		Intro:    "Runs every instant of a past window, even those that ran before, in the lane that is shed first.",
		Sections: []section{{Fields: slices.Concat(required(fromField, toField), []field{zoneField}, required(reasonField))}},
		Values:   values{"from": clock.Write(to.Add(-day)), "to": clock.Write(to), zoneName: clock.Location().String()},
	}, func(req wire.BackfillRequest, s submission) (wire.Batch, error) {
		req.DryRun = s.dryRun
		return v.api.Backfill(v.ctx, v.Tenant, v.Trigger, req, client.Idempotent(s.token))
	})
}

func redrive(v *visit) (*form, error) {
	return batchForm(v, &form{
		Title: "Redrive failed fires", Submit: "Start redrive", Back: v.Home() + "/fires?state=failed",
		Intro: "Runs failed fires again, under the keys that they had. A field that is left empty selects all.",
		Sections: []section{{Fields: []field{
			{Name: "trigger", Label: "Trigger"}, {Name: "status", Label: "Last HTTP status", Kind: integerKind}, fromField, toField, zoneField, reasonField,
		}}},
		Values: values{"trigger": v.Query("trigger"), "from": v.Query("from"), "to": v.Query("to")},
	}, func(req wire.RedriveRequest, s submission) (wire.Batch, error) {
		req.DryRun = s.dryRun
		return v.api.Redrive(v.ctx, v.Tenant, req, client.Idempotent(s.token))
	})
}
