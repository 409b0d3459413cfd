package scenarios

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// streamingTo answers each call with a status, and then a line a second. It ends
// the body properly only if whole is set.
type streamingTo struct {
	status, lines int
	whole         bool
}

func (to streamingTo) DialContext(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		must(io.Copy(io.Discard, must(http.ReadRequest(bufio.NewReader(far))).Body))
		fmt.Fprintf(far, "HTTP/1.1 %d OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n", to.status)
		for range to.lines {
			time.Sleep(time.Second)
			fmt.Fprint(far, "2\r\n.\n\r\n")
		}
		if to.whole {
			fmt.Fprint(far, "0\r\n\r\n")
		}
	}()
	return near, nil
}

func (to streamingTo) options() virtual.Options {
	o := fineTiming
	o.Target = delivery.NewCaller(delivery.Options{Policy: target.Policy{AllowLoopback: true}, Dialer: to}).Do
	return o
}

// onLoopback adds the loopback target to some settings.
func onLoopback(settings string) string {
	return strings.TrimSuffix(loopbackTarget, "}") + ", " + settings + "}"
}

func TestAHandlerThatPrintsProgressHoldsItsKeyUntilItEnds(t *testing.T) {
	runScenario(t, streamingTo{http.StatusOK, 10, true}.options(), func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		jobs := acme.submit(3, onLoopback(`"concurrency": {"key": "warehouse"}`), "").Jobs
		s.Sleep(15 * time.Second)
		acme.wantStates("", stateCounts{"on-time succeeded": 1, "on-time running": 1, "on-time waiting (concurrency_key)": 1})
		s.Sleep(20 * time.Second)
		equal(s, "calls at once", s.Calls().Peak(), 1)
		for _, job := range jobs {
			equal(s, "the response", acme.fire(job.Key).Attempts[0].Response, strings.Repeat(".\n", 10))
		}
	})
}

func TestAResponseThatDoesNotEndIsRetriedWhateverItsStatus(t *testing.T) {
	for name, c := range map[string]struct {
		to              streamingTo
		settings, wants string
	}{
		"200 breaks": {streamingTo{http.StatusOK, 2, false}, `"timeout": "5s"`, "the response broke off"},
		"404 breaks": {streamingTo{http.StatusNotFound, 2, false}, `"timeout": "5s"`, "the response broke off"},
		"202 breaks": {streamingTo{http.StatusAccepted, 2, false}, `"completion": {}`, "the response broke off"},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, c.to.options(), func(s *scenario) {
				acme := s.tenant("acme", `{}`)
				acme.put("report", onLoopback(`"at": "2027-03-01T00:00:01Z", "retry": {"attempts": 2}, `+c.settings), "")
				s.Sleep(30 * time.Second)
				e := acme.explain("report", "00:00:01")
				equal(s, "the fire", describeState(*e.Fire), "on-time failed (attempts_exhausted)")
				equal(s, "outcomes", outcomes(*e.Fire), []fire.Outcome{fire.Transient, fire.Transient})
				mentions(s, e.Summary, fmt.Sprint(c.to.status), c.wants)
			})
		})
	}
}

func TestAWorkerThatHasSentAHeartbeatOutlivesABroken202(t *testing.T) {
	runScenario(t, streamingTo{http.StatusAccepted, 5, false}.options(), func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		key := acme.job(onLoopback(`"completion": {}`), "")
		s.Sleep(2 * time.Second)
		must(s.worker(0).Heartbeat(s.ctx))
		s.Sleep(30 * time.Second)
		equal(s, "the report", must(s.worker(0).Complete(s.ctx, success)).Recorded, true)
		equal(s, "outcomes", outcomes(acme.fire(key)), []fire.Outcome{fire.Success})
	})
}

func TestAQuotedRequestShowsItsHeadersToNobodyAndNothingToViewers(t *testing.T) {
	o := fineTiming
	o.Target = overHTTP(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "https://login.example"+r.RequestURI)
		w.WriteHeader(http.StatusFound)
		must(w.Write(must(httputil.DumpRequest(r, true))))
	}, nil)
	runScenario(t, o, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("report", `{"at": "2027-03-01T00:00:01Z", "completion": {}, "target": {"http": {
			"url": "http://127.0.0.1:9000/in-path?in-query", "body": "in-body", "headers": {"X-Key": "swordfish"}}}}`, "")
		s.Sleep(5 * time.Second)
		call := s.Calls()[0]
		for _, secret := range []string{"swordfish", call.CallbackToken, "v1,"} {
			equal(s, "rows with "+secret, s.rowsThatMention(secret), nil)
		}
		editor := must(acme.as("ed", wire.Editor).Fire(s.ctx, "acme", call.Key)).Attempts[0]
		mentions(s, editor.Response, "Location: https://login.example/in-path?in-query\n", "X-Key: [redacted]", "in-body")

		viewer, shown := acme.as("vi", wire.Viewer), editor
		shown.Error, shown.Response = "a redirect to https://login.example is not followed", wire.Redacted
		equal(s, "the fire", must(viewer.Fire(s.ctx, "acme", call.Key)).Attempts, []wire.Attempt{shown})
		equal(s, "explain", must(viewer.Explain(s.ctx, "acme", "report", call.Instant)).Fire.Attempts, []wire.Attempt{shown})
	})
}

func TestAWorkersMessageLosesTheSecretsThatItQuotes(t *testing.T) {
	const cleaned = "sent [redacted] and [redacted]"
	to := func(headers string) string {
		return `{"target": {"http": {"url": "` + scriptURL + `202", "headers": ` + headers + `}}}`
	}
	for name, c := range map[string]struct{ patch, want string }{
		"unchanged":      {`{}`, cleaned},
		"paused":         {`{"paused": true}`, cleaned},
		"header rotated": {to(`{"X-Key": "another"}`), wire.Redacted},
		"header removed": {to(`null`), wire.Redacted},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, fineTiming, func(s *scenario) {
				acme := s.tenant("acme", `{}`)
				settings := strings.TrimSuffix(to(`{"X-Key": "swordfish"}`), "}") + `, "completion": {}`
				acme.job(settings+`}`, "")
				acme.put("report", settings+`, "at": "2027-03-01T00:00:05Z"}`, "")
				s.Sleep(10 * time.Second)
				acme.patch("report", c.patch)
				for i, want := range []string{cleaned, c.want} {
					call := s.Calls()[i]
					must(s.worker(i).Complete(s.ctx, wire.WorkerResult{Status: fire.Succeeded, Message: "sent swordfish and " + call.CallbackToken}))
					equal(s, "the message", acme.fire(call.Key).Attempts[0].Response, want)
				}
				equal(s, "rows with the header's value", s.rowsThatMention("swordfish"), nil)
			})
		})
	}
}
