package scenarios

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const scriptURL = "https://target.example.com/"

// scriptedTarget is the JSON of a target that follows a script.
func scriptedTarget(script string) string {
	return fmt.Sprintf(`{"http": {"url": %q}}`, scriptURL+url.PathEscape(script))
}

// scripted takes the step of the script that belongs to the attempt: a status,
// "STATUS in DURATION", "reset" or "silence".
func scripted(ctx context.Context, call delivery.Call) delivery.Result {
	steps := strings.Split(must(url.PathUnescape(strings.TrimPrefix(call.Target.HTTP.URL, scriptURL))), ", ")
	status, takes, slow := strings.Cut(steps[min(call.Attempt, len(steps))-1], " in ")
	if slow {
		virtual.Answer(0, must(time.ParseDuration(takes)))(ctx, call)
	}
	switch status {
	case "silence":
		<-ctx.Done()
		return delivery.Result{}
	case "reset":
		return delivery.Result{Failure: delivery.Transport, Error: "connection reset"}
	default:
		return delivery.Result{Status: must(strconv.Atoi(status)), Body: []byte("answered " + status)}
	}
}

// overHTTP has the real caller make each call, over a pipe to a handler.
func overHTTP(handler http.HandlerFunc, tokens delivery.TokenSource) virtual.Target {
	return delivery.NewCaller(delivery.Options{Policy: target.Policy{AllowLoopback: true}, Dialer: pipeTo(handler), Tokens: tokens}).Do
}

type pipeTo http.HandlerFunc

func (serve pipeTo) DialContext(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		request, answer := must(http.ReadRequest(bufio.NewReader(far))), httptest.NewRecorder()
		serve(answer, request)
		must(io.Copy(io.Discard, request.Body))
		response := answer.Result()
		response.Close = true
		_ = response.Write(far) // the caller need not read a long body to its end
	}()
	return near, nil
}

// mapSlice returns pick of each item.
func mapSlice[T, U any](items []T, pick func(T) U) []U {
	picked := make([]U, len(items))
	for i, item := range items {
		picked[i] = pick(item)
	}
	return picked
}

func ofClass(class fire.Class) func(virtual.Call) bool {
	return func(c virtual.Call) bool { return c.Class == string(class) }
}

func startedIn(from, to string) func(virtual.Call) bool {
	start, end := at(from), at(to)
	return func(c virtual.Call) bool { return !c.Start.Before(start) && c.Start.Before(end) }
}

func open(c virtual.Call) bool { return c.End.IsZero() }

// worstDelay is the longest that any call came after its instant.
func worstDelay(calls virtual.Calls) (worst time.Duration) {
	for _, c := range calls {
		worst = max(worst, c.Start.Sub(c.Instant))
	}
	return worst
}

// wantOnceEach checks that calls are of n fires, with no repeat.
func wantOnceEach(s *scenario, calls virtual.Calls, n int) {
	s.Helper()
	keys := map[string]bool{}
	for _, c := range calls {
		keys[c.Key] = true
	}
	if len(calls) != n || len(keys) != n {
		s.Errorf("%d calls of %d fires at %s, want %d of each", len(calls), len(keys), clock(time.Now()), n)
	}
}
