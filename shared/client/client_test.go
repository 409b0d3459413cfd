package client_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
)

func TestARateLimitIsWaitedOutWithinPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		api := client.ForHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if time.Since(start) < 4*time.Second {
				w.Header().Set("Retry-After", "2")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			fmt.Fprint(w, "{}")
		}), "key")
		api.Patience = 3 * time.Second
		if err := api.Health(t.Context()); client.StatusOf(err) != http.StatusTooManyRequests || time.Since(start) != 2*time.Second {
			t.Errorf("after %s: %v; want 429 after one wait", time.Since(start), err)
		}
		if err := api.Health(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestANameCannotChangeTheRoute(t *testing.T) {
	for name, want := range map[string]string{"a/b?c": "a%2Fb%3Fc", "..": "%28..%29", "": "%28%29", "{}": "%7B%7D"} {
		var got string
		api := client.ForHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			got = r.URL.EscapedPath()
			w.WriteHeader(http.StatusNoContent)
		}), "key")
		if err := api.DeleteTrigger(t.Context(), name, "t"); err != nil || got != "/v1/tenants/"+want+"/triggers/t" {
			t.Errorf("%q went to %s, %v", name, got, err)
		}
	}
}
