package stack

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const echoPath = "/echo"

// echo is a target for trying Fairlane out. It answers with the fire's key, the attempt's number and
// the start of the body, which then show in the fire's attempts.
func echo(w http.ResponseWriter, r *http.Request) {
	status, delay := http.StatusOK, span.Duration(0)
	query := r.URL.Query()
	if query.Has("status") {
		if status, _ = strconv.Atoi(query.Get("status")); status < 200 || status > 599 {
			http.Error(w, "status: must be between 200 and 599", http.StatusBadRequest)
			return
		}
	}
	if query.Has("delay") {
		if err := delay.UnmarshalText([]byte(query.Get("delay"))); err != nil {
			http.Error(w, "delay: "+err.Error(), http.StatusBadRequest)
			return
		}
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, 512)) // a broken body is echoed as far as it came
	if span.Sleep(r.Context(), delay.Std()) != nil {
		panic(http.ErrAbortHandler) // returning would answer 200 for work that was cut short
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // the caller may have gone
		Fire    string `json:"fire"`
		Attempt string `json:"attempt"`
		Body    string `json:"body,omitempty"`
	}{r.Header.Get("Webhook-Id"), r.Header.Get("Fairlane-Attempt"), string(body)})
}
