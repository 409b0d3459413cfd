package api_test

import (
	"fmt"
	"io"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestABodyOfAHarmfulShapeCostsLittleAndGetsAShortError(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, aTrigger).want(201)
	many := func(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	long := strings.Repeat("x", 30_000)
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"PATCH", nightly, `{"description":` + strings.Repeat(`{"a":`, 2000) + "1" + strings.Repeat("}", 2001), 422, "description.a.a.a.a.a.a.a.a.a.a.a: is nested more than 12"},
		{"PATCH", acme, `{"members":` + strings.Repeat("[", 2000), 422, "members[0][0]"},
		{"POST", acme + "/apply", `{"put":` + many(100_000, "{}") + `}`, 422, "put: has more than 1000 entries"},
		{"POST", acme + "/apply", `{"put":[{"target":{` + strings.Repeat(`"a":1,`, 100_000), 422, "put[0].target: has more than 1000"},
		{"POST", acme + "/jobs", many(100_000, "1"), 422, "body: has more than 1000"},
		{"POST", acme + "/jobs", many(201, many(1000, "1")), 422, "more than 200000 values"},
		{"POST", acme + "/jobs", many(21, many(1000, "{}")), 422, "more than 20000 lists and objects"},
		{"POST", "/v1/preview", many(3, many(1000, "1")), 422, "more than 2000 values"},
		{"POST", acme + "/keys", strings.Repeat("1 ", 100_000), 422, "body: has more than 1000"},
		{"POST", acme + "/apply", `{"a\"[{":"\\", "put": ` + many(1001, `"],"`) + `}`, 422, "put: has more than 1000 entries"},
		{"PUT", nightly, triggerWith(`"headers":{"` + long + `":"[redacted]"}`), 422, "no stored value"},
		{"PUT", nightly, `{"cron":"@daily","time_zone":"UTC` + strings.Repeat(" ", 30_000) + `",` + aTarget + `}`, 422, "time_zone: is 30003 bytes"},
		{"GET", acme + "/triggers?" + long, "", 414, "query"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := s.do(c.method, c.path, c.body)
		runtime.ReadMemStats(&after)
		r.want(c.status, c.want)
		if allocated := int(after.TotalAlloc - before.TotalAlloc); allocated > 1<<20+4*len(c.body) || r.Body.Len() > 2000 {
			t.Errorf("%.60s, of %d bytes, took %d and got an error of %d", c.body, len(c.body), allocated, r.Body.Len())
		}
	}
}

func TestABodyOfUnknownLengthIsReadUpToItsLimit(t *testing.T) {
	s := newTestAPI(t)
	for size, want := range map[int]int{2: 200, 32 << 10: 200, 32<<10 + 1: 200, 1 << 20: 200, 1<<20 + 1: 413, 3 << 20: 413} {
		r, w := httptest.NewRequest("PUT", acme, io.MultiReader(strings.NewReader("{"+strings.Repeat(" ", size-2)+"}"))), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+adminKey)
		if s.handler.ServeHTTP(w, r); w.Code != want {
			t.Errorf("%d bytes got %d: %s", size, w.Code, w.Body)
		}
	}
}

// stalled is a caller that neither sends nor reads until it is closed.
type stalled struct {
	*httptest.ResponseRecorder
	closed chan struct{}
}

func (s stalled) Read([]byte) (int, error) { <-s.closed; return 0, io.ErrUnexpectedEOF }

func (s stalled) Write(p []byte) (int, error) { <-s.closed; return len(p), nil }

// stall starts 80 requests that state a length and then stall, and returns what ends them.
func (s *testAPI) stall(key, method, path string, length int) (end func()) {
	var running sync.WaitGroup
	closed := make(chan struct{})
	for range 80 {
		caller := stalled{httptest.NewRecorder(), closed}
		r := httptest.NewRequest(method, path, caller)
		r.Header.Set("Authorization", "Bearer "+key)
		r.ContentLength = int64(length)
		running.Go(func() { s.handler.ServeHTTP(caller, r) })
	}
	time.Sleep(3 * time.Second)
	return func() { close(closed); running.Wait() }
}

func (s *testAPI) workerOf(tenant string, number int) (token string) {
	slot := &store.Slot{Pool: wire.DefaultPool, SlotRef: store.SlotRef{Number: number, Serial: 1}, Tenant: tenant}
	put(s, store.Slots, slot)
	return lifecycle.CallbackToken(s.config.Service.Sealer, slot.Pool, slot.SlotRef)
}

func TestATenantsSlowCallersRefuseOnlyItsOwnLargeRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const quiet, complete = "/v1/tenants/quiet", lifecycle.CallbackPath + "/complete"
		s := newTestAPI(t)
		large := triggerWith(`"body":"` + strings.Repeat("x", 1<<20) + `"`)
		s.do("PUT", quiet, "").want(201)
		s.do("PUT", nightly, large).want(201)
		own, neighbour := s.key("acme", wire.Editor), s.key("quiet", wire.Editor)
		ends := []func(){
			s.stall(s.key("acme", wire.Editor), "GET", nightly, 0),
			s.stall(s.key("acme", wire.Editor), "POST", acme+"/jobs", 4<<20),
			s.stall(s.key("acme", wire.Viewer), "POST", "/v1/preview", 100<<10),
			s.stall(s.workerOf("acme", 1), "POST", complete, 100<<10),
		}
		if r := s.as(own, "PUT", nightly, large).want(429, "no memory to spare"); r.Header().Get("Retry-After") == "" {
			t.Errorf("the refusal has the headers %v", r.Header())
		}

		start := time.Now()
		s.as(own, "POST", nightly+"/pause", "").want(200)
		s.as(neighbour, "PUT", quiet+"/triggers/large", large).want(201)
		s.as(neighbour, "GET", quiet+"/triggers", "").want(200)
		s.as(neighbour, "GET", quiet+"/audit", "").want(200)
		s.as(s.workerOf("quiet", 2), "POST", complete, fmt.Sprintf(`{"status":"failed","message":%q}`, largeBody)).want(200)
		s.as(s.workerOf("acme", 3), "POST", complete, `{"status":"succeeded"}`).want(200)
		s.as("", "GET", "/v1/health", "").want(503, "dispatcher")
		if waited := time.Since(start); waited > 0 {
			t.Errorf("other requests waited for %s", waited)
		}

		time.AfterFunc(20*time.Second, func() {
			for _, end := range ends {
				end()
			}
		})
		retrying := client.New("http://fairlane", own)
		retrying.HTTP = client.ForHandler(s.handler, own).HTTP
		if _, err := retrying.Trigger(t.Context(), "acme", "nightly"); err != nil || time.Since(start) < 20*time.Second {
			t.Errorf("the client got %v after %s", err, time.Since(start))
		}
	})
}
