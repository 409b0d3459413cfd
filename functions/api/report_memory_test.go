package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// apiWithManyTenants has 10,000 tenants that all wait, and have all worked in each of
// the last hours. The pool has lateness of every class and shard in those hours.
func apiWithManyTenants(t testing.TB, hours int) *testAPI {
	s := newTestAPI(t)
	write := func(rows func(table.Writer)) {
		check(t, s.db.Update(t.Context(), func(w table.Writer) error { rows(w); return nil }))
	}
	eachTenant := func(row func(w table.Writer, name string)) {
		for page := range 10 {
			write(func(w table.Writer) {
				for i := range 1000 {
					row(w, fmt.Sprintf("tenant-%d%03d", page, i))
				}
			})
		}
	}
	eachTenant(func(w table.Writer, name string) {
		c := &store.Counter{Pool: wire.DefaultPool, Tenant: name}
		c.Length[fire.RequestedQueue], c.Head[fire.RequestedQueue] = 5, s.now.Add(-time.Minute)
		store.Counters.Put(w, c)
		store.Tenants.Put(w, store.NewTenant(name, wire.DefaultPool, s.now.AddDate(-1, 0, 0)))
	})
	for back := range hours {
		hour := s.now.Truncate(time.Hour).Add(-time.Duration(back) * time.Hour)
		eachTenant(func(w table.Writer, name string) {
			store.HourlyUsages.Put(w, &store.HourlyUsage{Pool: wire.DefaultPool, Hour: hour, Tenant: name, Attempts: 60, SlotSeconds: 60, WaitSeconds: 6000})
		})
		write(func(w table.Writer) {
			for i := range 60 * 20 {
				store.Histograms.Put(w, &store.Histogram{
					Scope: store.PoolScope(wire.DefaultPool), Minute: hour.Add(time.Duration(i/20) * time.Minute), Class: fire.Classes[i%5], Shard: i % 4, Attempts: 1,
				})
			}
		})
	}
	return s
}

// requestReportsInParallel makes 80 requests for a month of each of a pool's figures. It returns
// how many were answered, and how far the live heap grew.
func requestReportsInParallel(s *testAPI) (answered int64, grown uint64) {
	liveHeap := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	month := "from=" + s.now.AddDate(0, 0, -30).Format(time.RFC3339)
	paths := []string{"status?top=1000", "shares?top=1000&" + month, "lateness?" + month}
	var requests sync.WaitGroup
	var ok, ended atomic.Int64
	before := liveHeap()
	for i := range 80 {
		requests.Go(func() {
			defer ended.Add(1)
			r, w := httptest.NewRequest(http.MethodGet, "/v1/pools/default/"+paths[i%len(paths)], nil), httptest.NewRecorder()
			r.Header.Set("Authorization", "Bearer "+adminKey)
			if s.handler.ServeHTTP(w, r); w.Code == http.StatusOK {
				ok.Add(1)
			} else if w.Code != http.StatusTooManyRequests {
				s.t.Errorf("%s: %d %.200s", r.URL, w.Code, w.Body)
			}
		})
	}
	for ended.Load() < 80 {
		grown = max(grown, max(liveHeap(), before)-before)
	}
	requests.Wait()
	return ok.Load(), grown
}

func TestParallelPoolReportsFitInMemory(t *testing.T) {
	if answered, grown := requestReportsInParallel(apiWithManyTenants(t, 1)); answered == 0 || grown > 200<<20 {
		t.Errorf("%d of 80 were answered, and the heap grew by %d MiB", answered, grown>>20)
	}
}

// BenchmarkParallelPoolReports has more hours of use than a share report reads.
func BenchmarkParallelPoolReports(b *testing.B) {
	s := apiWithManyTenants(b, 36)
	for b.Loop() {
		answered, grown := requestReportsInParallel(s)
		b.ReportMetric(float64(answered), "answered")
		b.ReportMetric(float64(grown>>20), "MiB-live")
	}
}
