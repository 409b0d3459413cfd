package virtual

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/functions/api"
	"github.com/fairlane-scheduler/fairlane/functions/attempt"
	"github.com/fairlane-scheduler/fairlane/functions/dispatch"
	latenessfunction "github.com/fairlane-scheduler/fairlane/functions/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/engine/dispatcher"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/maintenance"
	"github.com/fairlane-scheduler/fairlane/shared/engine/runner"
	"github.com/fairlane-scheduler/fairlane/shared/service/control"
	"github.com/fairlane-scheduler/fairlane/shared/service/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const (
	adminKey = "the-administrator-of-a-virtual-world"
	apiURL   = "http://fairlane"
)

// books returns the store as a new process sees it, by a clock of its own.
func (sys *System) books(p *Process) lifecycle.Store {
	if sys.options.Skew != nil {
		p.StepClock(sys.options.Skew(p.Function))
	}
	return lifecycle.Store{DB: sys.db, Rules: sys.options.Rules, Clock: p.now}
}

func (sys *System) announcer() lifecycle.PublishEvents {
	return (&lateness.Publisher{Send: sys.publish}).Publish
}

// newFunction wires dispatch, attempt or lateness for one process.
func (sys *System) newFunction(p *Process) http.Handler {
	o, storage := sys.options, sys.books(p)
	switch p.Function {
	case functions.Dispatch:
		return dispatch.New(&dispatcher.Dispatcher{
			Store: storage, Queues: queues{sys}, Publish: sys.announcer(), Timing: o.Timing, Order: o.Order,
			CheckAPI: maintenance.CheckAPIAt(apiURL, sys.API.HTTP),
		})
	case functions.Attempt:
		return attempt.New(&runner.Runner{
			Store: storage, Sealer: sys.sealer, Caller: &sys.target, Publish: sys.announcer(), APIURL: apiURL, Lease: o.ClaimLease,
		})
	default:
		return latenessfunction.New(latenessfunction.Config{Store: storage})
	}
}

// newAPI is costly, so all of the API's processes share one handler and one clock.
func (sys *System) newAPI() http.Handler {
	return api.New(api.Config{
		Service:  &control.Service{Store: sys.books(&Process{Function: functions.API}), Sealer: sys.sealer, Policy: target.Policy{AllowLoopback: true}},
		AdminKey: adminKey, URL: apiURL,
		Publish: func(ctx context.Context, events *store.EventBatch) { sys.announcer()(ctx, []*store.EventBatch{events}) },
	})
}

// Handler is the API. It answers 503 while it is down, and 502 if it crashes.
func (sys *System) Handler() http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		p, _ := sys.spawn(r.Context(), functions.API)
		if p == nil {
			http.Error(out, "the API is down", http.StatusServiceUnavailable)
			return
		}
		defer p.exit()
		answer := httptest.NewRecorder()
		sys.api.ServeHTTP(answer, r.WithContext(p.life))
		if r.Method == http.MethodPut && strings.HasPrefix(r.URL.Path, "/v1/pools/") {
			signal(sys.newPools)
		}
		if p.Crashed() {
			http.Error(out, errCrashed.Error(), http.StatusBadGateway)
			return
		}
		for name, values := range answer.Header() {
			out.Header()[name] = values
		}
		out.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(out) // the caller may have gone
	})
}
