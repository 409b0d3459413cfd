package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// BenchmarkDeadNeighbour gives one tenant 2,000 one-second triggers and a dead
// target for five minutes, beside ten tenants with 50 fires a second.
func BenchmarkDeadNeighbour(b *testing.B) {
	const rate, minute = 50, 50 * 60
	for _, c := range []struct {
		name string
		dead http.HandlerFunc
	}{
		{"hangs", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{"fails", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			dead := httptest.NewServer(c.dead)
			b.Cleanup(dead.Close)
			target, r := newSink(b, 0), start(b, stack.Options{})
			r.steady(rate, time.Now().Add(4*time.Second), target.URL)
			b.ReportMetric(milliseconds(target.take(minute/2), 0.99), "alone-p99-ms")

			first := time.Now().Add(2 * time.Second).Truncate(time.Second)
			r.tenant("noisy", wire.Quotas{}, 2000, func(int) wire.TriggerSpec { return every(time.Second, first, dead.URL) })
			target.take(0)
			var worst float64
			for i := range 5 {
				p99 := milliseconds(target.take(minute), 0.99)
				worst = max(worst, p99)
				var status wire.TenantStatus
				if err := json.Unmarshal(r.call("GET", "/tenants/noisy/status", nil), &status); err != nil {
					b.Fatal(err)
				}
				var waiting []int64
				for _, lane := range status.Lanes {
					waiting = append(waiting, lane.Waiting)
				}
				fmt.Printf("minute %d: neighbours' p99 %.1f ms, heap %.0f MB, waiting by lane %v\n", i+1, p99, heapMB(), waiting)
				target.take(0) // leave out the calls that met the collection above
			}
			b.ReportMetric(worst, "beside-p99-ms")
		})
	}
}
