// Package lateness is the function that Pub/Sub pushes attempt events to.
package lateness

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/service/lateness"
)

// deadline has the function answer before Pub/Sub gives up on the push.
const deadline = 20 * time.Second

// Config is what the function needs. Metrics may be nil.
type Config struct {
	Store   lifecycle.Store
	Metrics *telemetry.Metrics
}

// New returns the function's handler. It acknowledges a push that it cannot
// parse: the events stay marked in the store, so nothing is lost with it.
func New(config Config) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), deadline)
		defer cancel()
		message, err := cloud.DecodePush(r.Body)
		if err != nil {
			discard(ctx, w, err)
			return
		}
		pool, events, err := lateness.Fold(ctx, config.Store, message)
		switch {
		case errors.Is(err, lateness.ErrMalformed):
			discard(ctx, w, err)
		case err != nil:
			slog.WarnContext(ctx, "attempt events not counted yet", "pool", pool, "error", err)
			http.Error(w, "the events could not be stored", http.StatusServiceUnavailable)
		default:
			config.Metrics.Attempts(pool, events)
			config.Metrics.Flush(ctx)
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

func discard(ctx context.Context, w http.ResponseWriter, cause error) {
	slog.ErrorContext(ctx, "push discarded", "error", cause)
	w.WriteHeader(http.StatusNoContent)
}
