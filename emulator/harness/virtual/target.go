package virtual

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Target answers a call. It must return once ctx ends, which it does at the
// call's timeout or when the caller gives up or crashes. Its result is then ignored.
type Target func(ctx context.Context, call delivery.Call) delivery.Result

// Answer is a Target that takes some time and then gives a status.
func Answer(status int, takes time.Duration) Target {
	return func(ctx context.Context, _ delivery.Call) delivery.Result {
		_ = span.Sleep(ctx, takes)
		return delivery.Result{Status: status}
	}
}

// Call is a call as its target saw it, by the true clock.
type Call struct {
	delivery.Call
	// End is zero while the call is open.
	Start, End time.Time
	Result     delivery.Result
	// Abandoned is set if the caller gave up or crashed before the answer.
	Abandoned bool
}

// callLog is the runner.Caller of every process.
type callLog struct {
	mu     sync.Mutex
	answer Target
	calls  []Call
}

// SetTarget changes how calls are answered from now on. Nil means 200 at once.
func (sys *System) SetTarget(answer Target) {
	if answer == nil {
		answer = Answer(http.StatusOK, 0)
	}
	sys.target.mu.Lock()
	defer sys.target.mu.Unlock()
	sys.target.answer = answer
}

// Calls returns every call so far, in order of start.
func (sys *System) Calls() Calls {
	sys.target.mu.Lock()
	defer sys.target.mu.Unlock()
	return slices.Clone(sys.target.calls)
}

func (l *callLog) Do(ctx context.Context, call delivery.Call) (result delivery.Result) {
	if err := act(ctx, CallTarget, func() error {
		if delivery.AwaitSend(ctx) == nil {
			// A Target that makes a real request must not wait a second time.
			result = l.serve(delivery.BeforeSend(ctx, func(context.Context) {}), call)
		}
		return ctx.Err()
	}); err != nil {
		return delivery.Result{Failure: delivery.Transport, Error: err.Error()}
	}
	return result
}

func (l *callLog) serve(caller context.Context, call delivery.Call) (result delivery.Result) {
	l.mu.Lock()
	i, answer := len(l.calls), l.answer
	l.calls = append(l.calls, Call{Call: call, Start: time.Now().UTC()})
	l.mu.Unlock()
	defer func() { // after a panic too
		l.mu.Lock()
		defer l.mu.Unlock()
		l.calls[i].End, l.calls[i].Result, l.calls[i].Abandoned = time.Now().UTC(), result, caller.Err() != nil
	}()

	ctx, cancel := context.WithTimeout(caller, call.Timeout)
	defer cancel()
	switch result = answer(ctx, call); {
	case caller.Err() != nil:
		return delivery.Result{Failure: delivery.Transport, Error: "the caller went away"}
	case ctx.Err() != nil:
		return delivery.Result{Failure: delivery.Timeout, Error: "no answer within " + call.Timeout.String()}
	default:
		return result
	}
}

// Calls is a list of calls in order of start.
type Calls []Call

// Where keeps the calls that match.
func (calls Calls) Where(match func(Call) bool) Calls {
	return slices.DeleteFunc(slices.Clone(calls), func(c Call) bool { return !match(c) })
}

// Of keeps the calls of a tenant and, unless it is "", of one of its triggers.
func (calls Calls) Of(tenant, trigger string) Calls {
	return calls.Where(func(c Call) bool { return c.Tenant == tenant && (trigger == "" || c.Trigger == trigger) })
}

// Peak is the most calls that were open at once. A call that starts at the very
// time when another ends does not overlap it.
func (calls Calls) Peak() (peak int) {
	var open Calls
	for _, c := range calls {
		open = append(slices.DeleteFunc(open, func(o Call) bool { return !o.End.IsZero() && !o.End.After(c.Start) }), c)
		peak = max(peak, len(open))
	}
	return peak
}
