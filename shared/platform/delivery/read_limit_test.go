package delivery_test

import (
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
)

const mebibyte = 1 << 20

// endless answers with one piece over and over, and counts them.
func endless(piece []byte, pieces *atomic.Int64) func(net.Conn, *http.Request, []byte) {
	return func(conn net.Conn, _ *http.Request, _ []byte) {
		for write(conn, "HTTP/1.1 200 OK\r\n\r\n"); ; pieces.Add(1) {
			if _, err := conn.Write(piece); err != nil {
				return
			}
		}
	}
}

func TestAnEndlessBodyTakesBoundedWorkUntilItsTimeout(t *testing.T) {
	for size, mostPieces := range map[int]int64{mebibyte: 35, 1: 18_000} {
		synctest.Test(t, func(t *testing.T) {
			var pieces atomic.Int64
			n := &fakeNetwork{addresses: []string{publicAddress}, respond: endless(make([]byte, size), &pieces)}
			call, start := callTo(to("http://app.example")), time.Now()
			call.Timeout = time.Second
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got := n.caller(t, delivery.Options{}).Do(t.Context(), call)
			runtime.ReadMemStats(&after)
			allocated := after.TotalAlloc - before.TotalAlloc
			if got.Status != 200 || got.Failure != delivery.Timeout || time.Since(start) != time.Second || pieces.Load() > mostPieces || allocated > 2*mebibyte {
				t.Errorf("got %q after %v, %d pieces of %d bytes, and allocating %d bytes", got.Error, time.Since(start), pieces.Load(), size, allocated)
			}
		})
	}
}

func TestATenantsEndlessBodiesLeaveANeighbourHalfOfTheReadRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flood := endless(make([]byte, mebibyte), new(atomic.Int64))
		n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, r *http.Request, body []byte) {
			switch r.URL.Path {
			case "/flood":
				flood(conn, r, body)
			case "/small":
				write(conn, "HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n"+largestBody[:100_000])
			default:
				write(conn, "HTTP/1.1 200 OK\r\nContent-Length: 8388608\r\n\r\n"+strings.Repeat(largestBody, 8))
			}
		}}
		caller := n.caller(t, delivery.Options{})
		var floods sync.WaitGroup
		defer floods.Wait()
		for range 20 {
			call := callTo(to("http://app.example/flood"))
			call.Tenant, call.Timeout = "noisy", time.Second
			floods.Go(func() { caller.Do(t.Context(), call) })
		}
		time.Sleep(100 * time.Millisecond)
		for path, longest := range map[string]time.Duration{"/small": 0, "/large": 550 * time.Millisecond} {
			start := time.Now()
			if got := caller.Do(t.Context(), callTo(to("http://app.example"+path))); got.Failure != delivery.None || time.Since(start) > longest {
				t.Errorf("%s: got %q after %v", path, got.Error, time.Since(start))
			}
		}
	})
}
