package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// rig is a stack, with its commits counted.
type rig struct {
	*stack.Stack
	b      *testing.B
	counts *table.CountingDB
}

func start(b *testing.B, o stack.Options) *rig {
	b.Helper()
	slog.SetLogLoggerLevel(slog.LevelWarn)
	r := &rig{b: b}
	if o.Dir == "" {
		o.Dir = b.TempDir()
	}
	wrap := o.WrapDB
	o.NoSync, o.WrapDB = true, func(db table.DB) table.DB {
		if wrap != nil {
			db = wrap(db)
		}
		r.counts = table.NewCountingDB(db)
		return r.counts
	}
	var err error
	if r.Stack, err = stack.Start(b.Context(), o); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(r.Stop)
	return r
}

// call makes an API request as the administrator, and returns the reply's body.
func (r *rig) call(method, path string, body any) []byte {
	r.b.Helper()
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			r.b.Fatal(err)
		}
	}
	request, err := http.NewRequestWithContext(r.b.Context(), method, r.URL+"/v1"+path, &payload)
	if err != nil {
		r.b.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+r.AdminKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.b.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		r.b.Fatalf("%s %s: %s: %s %v", method, path, response.Status, reply, err)
	}
	return reply
}

func (r *rig) pool(slots int) {
	r.call("PUT", "/pools/default", wire.PoolSpec{Slots: slots, Headroom: new(0.0)})
}

// lifted are quotas that no benchmark reaches.
var lifted = wire.Quotas{Triggers: 1e6, Rate: 1e6, InFlight: 1e5}

// tenant makes a tenant with n triggers.
func (r *rig) tenant(name string, quotas wire.Quotas, n int, spec func(i int) wire.TriggerSpec) {
	r.call("PUT", "/tenants/"+name, wire.TenantSpec{Quotas: quotas})
	triggers := make([]wire.NamedTrigger, n)
	for i := range triggers {
		triggers[i] = wire.NamedTrigger{Name: fmt.Sprint("t", i), TriggerSpec: spec(i)}
	}
	for batch := range slices.Chunk(triggers, wire.MaxApply) {
		r.call("POST", "/tenants/"+name+"/apply", wire.ApplyRequest{Put: batch})
	}
}

// every is an unsmeared trigger, so that its instants are its due times.
func every(period time.Duration, first time.Time, url string) wire.TriggerSpec {
	return wire.TriggerSpec{
		Spec:   schedule.Spec{Every: span.Duration(period), StartAt: first.Truncate(time.Millisecond), Jitter: new(span.Duration)},
		Target: target.Target{HTTP: &target.HTTP{URL: url}},
	}
}

// steady spreads rate fires a second evenly over ten tenants, from first on.
func (r *rig) steady(rate int, first time.Time, url string) {
	const tenants, period = 10, 10 * time.Second
	each := rate * int(period/time.Second) / tenants
	for t := range tenants {
		r.tenant(fmt.Sprint("steady", t), lifted, each, func(i int) wire.TriggerSpec {
			return every(period, first.Add(time.Duration(i*tenants+t)*time.Second/time.Duration(rate)), url)
		})
	}
}

// burst makes n fires of 50 tenants due at once.
func (r *rig) burst(n int, at time.Time, url string) {
	for t := range 50 {
		r.tenant(fmt.Sprint("burst", t), lifted, n/50, func(int) wire.TriggerSpec { return every(time.Hour, at, url) })
	}
	if time.Until(at) < time.Second {
		r.b.Fatal("the triggers were made too slowly")
	}
}

// sink is a target that notes how late each call is.
type sink struct {
	*httptest.Server

	mu       sync.Mutex
	arrived  *sync.Cond
	lateness []time.Duration
}

func newSink(b *testing.B, work time.Duration) *sink {
	s := &sink{}
	s.arrived = sync.NewCond(&s.mu)
	s.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		instant, err := time.Parse(time.RFC3339, r.Header.Get("Fairlane-Instant"))
		if err != nil {
			b.Error(err)
		}
		late := time.Since(instant)
		s.mu.Lock()
		s.lateness = append(s.lateness, late)
		s.mu.Unlock()
		s.arrived.Signal()
		time.Sleep(work)
	}))
	b.Cleanup(s.Close)
	return s
}

// take waits for n calls, and returns the lateness of all since the last take, sorted.
func (s *sink) take(n int) []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.lateness) < n {
		s.arrived.Wait()
	}
	taken := s.lateness
	s.lateness = nil
	slices.Sort(taken)
	return taken
}

func milliseconds(sorted []time.Duration, quantile float64) float64 {
	return sorted[int(quantile*float64(len(sorted)-1))].Seconds() * 1000
}

func heapMB() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / 1e6
}
