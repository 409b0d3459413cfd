// Package dispatch is the function that Cloud Scheduler calls each minute for each pool. One call, a
// tick, runs the pool's dispatcher if it can take the lease, and otherwise waits as a standby.
package dispatch

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/dispatcher"
)

// tickLength is how long a tick lasts. With a tick each minute, two or three are open at once: one
// dispatches, and the others are standbys.
const tickLength = 150 * time.Second

// New returns the function's handler.
func New(d *dispatcher.Dispatcher) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var tick struct {
			Pool string `json:"pool"`
		}
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&tick); err != nil || tick.Pool == "" {
			http.Error(w, `the body must be {"pool": "NAME"}`, http.StatusBadRequest)
			return
		}
		switch err := d.Run(r.Context(), tick.Pool, tickLength); {
		case errors.Is(err, dispatcher.ErrNoPool):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			slog.ErrorContext(r.Context(), "tick failed", "pool", tick.Pool, "error", err)
			http.Error(w, "the tick failed", http.StatusInternalServerError)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	})
}
