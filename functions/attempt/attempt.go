// Package attempt is the function that Cloud Tasks calls with a task. It hands the task to package
// runner, which makes the task's attempts.
package attempt

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/runner"
	"github.com/fairlane-scheduler/fairlane/shared/engine/task"
)

// deadline leaves time to record outcomes before the platform ends the request.
const deadline = task.Deadline - 15*time.Second

// New returns the function's handler. It answers 2xx whatever the targets answered, because Cloud
// Tasks slows a whole queue when it gets errors, and one tenant's failing target would delay the
// others.
func New(r *runner.Runner) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), deadline)
		defer cancel()
		t, err := task.Decode(request.Body)
		if err != nil {
			slog.ErrorContext(ctx, "task dropped: no retry could read it", "error", err)
		} else if err := r.Run(ctx, t); err != nil {
			if request.Context().Err() == nil {
				slog.ErrorContext(ctx, "task failed", "pool", t.Pool, "error", err)
			}
			http.Error(w, "the task failed", http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
}
