package runner

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/retry"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// call makes one attempt. A panic ends that attempt alone.
func (r *run) call(ctx context.Context, a lifecycle.ClaimedAttempt) (e lifecycle.AttemptResult) {
	e = lifecycle.AttemptResult{Slot: a.Slot.SlotRef}
	defer func() {
		if p := recover(); p != nil {
			slog.ErrorContext(ctx, "attempt panicked", "tenant", a.Fire.Tenant, "fire", a.Fire.Key(),
				"panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			e.Outcome, e.Error = fire.Lost, "Fairlane failed during the call"
		}
	}()
	work := a.Work()
	call, err := r.prepare(a, work)
	if err != nil {
		slog.ErrorContext(ctx, "target cannot be opened", "tenant", a.Fire.Tenant, "fire", a.Fire.Key(), "error", err)
		e.Outcome, e.Error = fire.Internal, "Fairlane could not decrypt the target or the signing secret"
		return e
	}
	e.Started = r.Store.Now()
	result := r.Caller.Do(ctx, call)
	e.Ended = r.Store.Now()
	e.Status, e.Error, e.Response, e.RetryAfter = result.Status, result.Error, result.Body, result.RetryAfter
	e.Outcome = outcome(result, work.Retry, ctx.Err() != nil)
	e.NoAnswer = result.Failure != delivery.None
	e.CompletesLater = work.Completion != nil && result.Status == http.StatusAccepted && !e.NoAnswer
	if e.Outcome != fire.Success {
		slog.InfoContext(ctx, "attempt failed", "tenant", call.Tenant, "fire", call.Key, "attempt", call.Attempt,
			"outcome", e.Outcome, "status", e.Status, "error", e.Error)
	}
	return e
}

func outcome(result delivery.Result, policy fire.RetryPolicy, abandoned bool) fire.Outcome {
	switch {
	case result.Failure == delivery.None:
		return retry.Classify(policy, result.Status)
	case abandoned:
		return fire.Lost
	case result.Failure == delivery.Refused:
		return fire.Forbidden
	case result.Failure == delivery.Ours:
		return fire.Internal
	default:
		return fire.Transient
	}
}

func (r *run) prepare(a lifecycle.ClaimedAttempt, work fire.Work) (delivery.Call, error) {
	f := a.Fire
	call := delivery.Call{
		Grants: a.Tenant.Grants, Key: f.Key(), Tenant: f.Tenant, Trigger: f.Trigger, Class: string(f.Class),
		Instant: f.Instant, Attempt: f.Attempts, Timeout: work.Timeout.Std(),
	}
	var err error
	if call.Target, err = store.OpenTarget(r.Sealer, f.Tenant, a.Target); err != nil {
		return call, err
	}
	if f.Payload != nil {
		call.Target = call.Target.WithPayload(f.Payload)
	}
	if work.Completion != nil {
		call.CallbackURL = r.APIURL + lifecycle.CallbackPath
		call.CallbackToken = lifecycle.CallbackToken(r.Sealer, r.pool, a.Slot.SlotRef)
	}
	for _, sealed := range a.Tenant.Secrets(f.Started) {
		secret, err := r.secrets.open(r.Sealer, sealed, a.Tenant.SecretContext())
		if err != nil {
			return call, err
		}
		call.Secrets = append(call.Secrets, secret)
	}
	return call, nil
}
