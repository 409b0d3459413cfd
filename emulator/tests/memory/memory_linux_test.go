package memory

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/processtest"
)

// A deployed instance of the API has this much memory, and serves this many requests at once.
const (
	instanceMiB = 512
	parallel    = 80
)

// flood sends a request parallel times at once, spread over the tenants, and counts those that were
// not refused. While they are open it calls meanwhile, up to ten times.
func flood(tb testing.TB, tenants []*tenant, r request, meanwhile func()) (answered int64) {
	var sending sync.WaitGroup
	var left, count atomic.Int64
	left.Store(parallel)
	for i := range parallel {
		sending.Go(func() {
			defer left.Add(-1)
			if refused, err := tenants[i%len(tenants)].send(r); err != nil {
				tb.Error(err)
			} else if !refused {
				count.Add(1)
			}
		})
	}
	// Only a few times, to stay within the neighbour's request rate.
	for i := 0; i < 10 && left.Load() > 0; i++ {
		meanwhile()
	}
	sending.Wait()
	return count.Load()
}

func TestTheCostliestRequestsStayWithinAnInstancesMemory(t *testing.T) {
	s := start(t)
	// Two tenants can hold more of the budget than one.
	greedy, neighbour := []*tenant{s.greedyTenant("greedy"), s.greedyTenant("greedier")}, s.tenant("neighbour")
	meanwhile := func() {
		if refused, err := neighbour.send(request{"the neighbour's list", http.MethodGet, "/triggers", "", http.StatusOK, viewer}); refused || err != nil {
			t.Errorf("the neighbour was refused: %v", err)
		}
	}
	for _, r := range costlyRequests() {
		calls := len(s.neighbourLateness())
		answered := flood(t, greedy, r, meanwhile)
		t.Logf("%s: %d answered, %d refused, peak so far %d MiB", r.name, answered, parallel-answered, s.peakMiB())
		if answered == 0 {
			t.Errorf("%s: all were refused", r.name)
		}
		if peak := s.peakMiB(); peak >= instanceMiB {
			t.Fatalf("%s: the server took %d MiB", r.name, peak)
		}
		processtest.Await(t, func() error {
			if len(s.neighbourLateness()) == calls {
				return errors.New("the neighbour's fires have stopped")
			}
			return nil
		})
	}
}

// BenchmarkGreedyNeighbour reports how late one tenant's fires are while another
// sends every costly request, 80 at a time.
func BenchmarkGreedyNeighbour(b *testing.B) {
	s := start(b)
	greedy, requests := []*tenant{s.greedyTenant("greedy")}, costlyRequests()
	before := len(s.neighbourLateness())
	for b.Loop() {
		for _, r := range requests {
			flood(b, greedy, r, func() {})
		}
	}
	lateness := slices.Sorted(slices.Values(s.neighbourLateness()[before:]))
	for _, percent := range []int{50, 99} {
		b.ReportMetric(lateness[len(lateness)*percent/100].Seconds()*1000, fmt.Sprintf("p%d-ms", percent))
	}
	b.ReportMetric(float64(s.peakMiB()), "peak-MiB")
}
