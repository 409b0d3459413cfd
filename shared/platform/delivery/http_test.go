package delivery_test

import (
	"bytes"
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// received makes the call and returns the request as the target saw it.
func received(t *testing.T, call delivery.Call) (request *http.Request, body []byte) {
	t.Helper()
	n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, r *http.Request, b []byte) {
		request, body = r, b
		write(conn, noContent)
	}}
	if result := n.caller(t, delivery.Options{}).Do(t.Context(), call); result.Status != 204 {
		t.Fatalf("got %+v", result)
	}
	return request, body
}

func verify(secret, body []byte, header http.Header) error {
	hook, err := webhooks.NewWebhook("whsec_" + base64.StdEncoding.EncodeToString(secret))
	if err != nil {
		return err
	}
	return hook.Verify(body, header)
}

var secrets = [][]byte{bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 24)}

func TestACallCarriesItsBodyIdentityAndSignatures(t *testing.T) {
	binary := bytes.Repeat([]byte{0, 0xff, '\r', '\n'}, 1<<18)
	call := callTo(httpTarget(target.HTTP{
		URL: "http://app.example/a%2Fb?x=1&y=%20", Method: "PUT", BodyBase64: binary, SchedulerJob: "nightly_job",
		Headers: map[string]string{"user-agent": "mine", "Idempotency-Key": "k"},
	}))
	call.Secrets, call.CallbackURL, call.CallbackToken = secrets, "https://fairlane.example/done", "token"
	r, body := received(t, call)

	if r.Method != "PUT" || r.RequestURI != "/a%2Fb?x=1&y=%20" || r.ContentLength != 1<<20 || !bytes.Equal(body, binary) {
		t.Errorf("got %s %s with %d bytes", r.Method, r.RequestURI, len(body))
	}
	for name, want := range map[string]string{
		"webhook-id": "fire_1", "Fairlane-Tenant": "acme", "Fairlane-Trigger": "nightly", "Fairlane-Class": "on-time",
		"Fairlane-Instant": "2027-02-01T02:30:00Z", "Fairlane-Attempt": "2",
		"Fairlane-Callback-Url": call.CallbackURL, "Fairlane-Callback-Token": "token",
		"X-CloudScheduler": "true", "X-CloudScheduler-JobName": "nightly_job", "X-CloudScheduler-ScheduleTime": "2027-02-01T02:30:00Z",
		"User-Agent": "mine", "Idempotency-Key": "k", "Content-Type": "application/octet-stream", "Accept-Encoding": "",
	} {
		if got := strings.Join(r.Header.Values(name), ","); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	for i, secret := range secrets {
		if err := verify(secret, body, r.Header); err != nil {
			t.Errorf("secret %d: %v", i, err)
		}
	}
	if verify([]byte("another tenant's secret!"), body, r.Header) == nil || verify(secrets[0], body[1:], r.Header) == nil {
		t.Error("the signature fits another secret or body")
	}
}

func TestDefaults(t *testing.T) {
	for _, c := range []struct {
		given                       target.HTTP
		method, contentType, length string
	}{
		{target.HTTP{}, "POST", "", "0"},
		{target.HTTP{Method: "GET"}, "GET", "", ""},
		{target.HTTP{Body: "{ }"}, "POST", "application/json", "3"},
		{target.HTTP{Body: "a=b"}, "POST", "application/octet-stream", "3"},
		{target.HTTP{Body: "{ }", SchedulerJob: "j"}, "POST", "application/octet-stream", "3"},
		{target.HTTP{Body: "{ }", Headers: map[string]string{"content-type": "text/plain"}}, "POST", "text/plain", "3"},
	} {
		c.given.URL = "http://app.example"
		r, _ := received(t, callTo(httpTarget(c.given)))
		if r.Method != c.method || r.Header.Get("Content-Type") != c.contentType || r.Header.Get("Content-Length") != c.length ||
			r.TransferEncoding != nil || r.Header["Webhook-Signature"] != nil || r.Header["Fairlane-Callback-Url"] != nil {
			t.Errorf("%+v arrived as %s %v %v", c.given, r.Method, r.Header, r.TransferEncoding)
		}
	}
}

func TestConcurrentCallsReuseTheirConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const width = 250
		var arrived sync.WaitGroup
		n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) {
			arrived.Done()
			arrived.Wait()
			write(conn, "HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\n"+strings.Repeat("x", 5000))
		}}
		caller := n.caller(t, delivery.Options{})
		for range 3 {
			var calls sync.WaitGroup
			arrived.Add(width)
			for range width {
				calls.Go(func() { caller.Do(t.Context(), callTo(to("http://app.example"))) })
			}
			calls.Wait()
		}
		if len(n.dials()) != width {
			t.Errorf("three waves of %d calls opened %d connections", width, len(n.dials()))
		}
	})
}

func TestAnUntrustedCertificateIsExplained(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	caller := delivery.NewCaller(delivery.Options{Policy: target.Policy{AllowLoopback: true}})
	defer caller.Close()
	if result := caller.Do(t.Context(), callTo(to(server.URL))); result.Failure != delivery.Transport || !strings.Contains(result.Error, "certificate") {
		t.Errorf("got %+v", result)
	}
}

// BenchmarkDo includes the loopback server's own time and allocations.
func BenchmarkDo(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	caller := delivery.NewCaller(delivery.Options{Policy: target.Policy{AllowLoopback: true}})
	defer caller.Close()
	call := callTo(httpTarget(target.HTTP{URL: server.URL, Body: `{"report":"daily"}`}))
	call.Secrets = secrets[:1]
	b.ReportAllocs()
	b.SetParallelism(100)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if result := caller.Do(b.Context(), call); result.Status != 200 {
				b.Errorf("got %+v", result)
			}
		}
	})
}
