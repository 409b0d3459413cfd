package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/service/control"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (s *server) serviceRoutes() {
	const tag = "Service"

	route(s, op{
		ID: "get-health", Method: http.MethodGet, Path: "/v1/health", Role: anyone,
		Tag: tag, Summary: "Say whether fires can flow",
	}, func(ctx context.Context, _ *empty) (*reply[wire.Health], error) {
		return answer(wire.Health{Status: "ok"}, s.Service.Ready(ctx))
	})

	route(s, op{
		ID: "whoami", Method: http.MethodGet, Path: "/v1/whoami", Role: anyCaller,
		Tag: tag, Summary: "Say who the caller is",
	}, func(ctx context.Context, _ *empty) (*reply[wire.Identity], error) {
		p := caller(ctx)
		return answer(wire.Identity{
			Actor: p.Actor, Administrator: p.Administrator, Tenants: p.Tenants, MoreTenants: p.MoreTenantsOf != "", Expires: p.Expires,
		}, nil)
	})

	route(s, op{
		ID: "preview", Method: http.MethodPost, Path: "/v1/preview", Role: anyCaller,
		Tag: tag, Summary: "List a schedule's instants and due times",
	}, func(ctx context.Context, in *struct{ Body wire.PreviewRequest }) (*reply[wire.Preview], error) {
		if tenant := in.Body.Tenant; tenant != "" {
			p, err := s.auth.InTenant(ctx, caller(ctx), tenant)
			if err := cmp.Or(err, p.Require(tenant, wire.Viewer)); err != nil {
				return nil, err
			}
		}
		return answer(s.Service.Preview(ctx, in.Body))
	})
}

func (s *server) callbackRoutes() {
	const tag = "Workers"

	route(s, op{
		ID: "heartbeat", Method: http.MethodPost, Path: lifecycle.CallbackPath + "/heartbeat", Role: worker,
		Tag: tag, Summary: "Keep an attempt alive, and learn whether to stop",
	}, func(ctx context.Context, _ *empty) (*reply[wire.Pulse], error) {
		return answer(s.Service.Heartbeat(ctx, attemptOf(ctx)))
	})

	route(s, op{
		ID: "complete", Method: http.MethodPost, Path: lifecycle.CallbackPath + "/complete", Role: worker,
		Tag: tag, Summary: "Report how an attempt went",
	}, func(ctx context.Context, in *struct{ Body wire.WorkerResult }) (*reply[wire.Acknowledgement], error) {
		acknowledgement, events, err := s.Service.Complete(ctx, attemptOf(ctx), in.Body)
		if events != nil && s.Publish != nil {
			s.Publish(ctx, []*store.EventBatch{events})
		}
		return answer(acknowledgement, err)
	})

	// Only dispatch calls this, so the OpenAPI document leaves it out.
	s.mux.HandleFunc("POST "+lifecycle.CheckPath+"{pool}", func(w http.ResponseWriter, r *http.Request) {
		pool := r.PathValue("pool")
		err := wire.CheckPoolName("pool", pool)
		if err == nil {
			err = s.Service.CheckCallbacks(r.Context(), pool, bearer(r))
		}
		if err != nil {
			writeProblem(w, problemFor(r.Context(), err))
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
}

func attemptOf(ctx context.Context) control.Attempt {
	attempt, _ := ctx.Value(attemptKey{}).(control.Attempt)
	return attempt
}
