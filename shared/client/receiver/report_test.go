package receiver_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/client/receiver"
)

func TestAReportIsRepeatedUntilItIsTakenOrRefusedOrItsContextEnds(t *testing.T) {
	const outage = 30 // reports
	for name, c := range map[string]struct {
		then       int
		cancel     bool
		wantStatus int
	}{
		"taken":     {then: http.StatusOK},
		"refused":   {then: http.StatusUnauthorized, wantStatus: http.StatusUnauthorized},
		"cancelled": {then: http.StatusServiceUnavailable, cancel: true, wantStatus: http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var reports atomic.Int64
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status := http.StatusServiceUnavailable
				if r.URL.Path == "/v1/callbacks/complete" && reports.Add(1) > outage {
					if status = c.then; c.cancel {
						cancel()
					}
				}
				w.WriteHeader(status)
				_, _ = w.Write([]byte("{}"))
			}))
			defer api.Close()
			callback := receiver.Callback{URL: api.URL + "/v1/callbacks", Token: "token"}
			err := callback.Run(ctx, time.Millisecond, func(context.Context) error { return nil })
			if (err == nil) != (c.wantStatus == 0) || client.StatusOf(err) != c.wantStatus {
				t.Errorf("Run returned %v, want the status %d", err, c.wantStatus)
			}
			// A pause this short can end before the cancel is noticed.
			if n := reports.Load(); n <= outage || n > outage+1 && !c.cancel {
				t.Errorf("%d reports were sent, want %d", n, outage+1)
			}
		})
	}
}
