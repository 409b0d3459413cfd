package delivery_test

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

func TestACallWaitsOnceItIsConnectedAndIsNotSentIfGivenUpThen(t *testing.T) {
	for giveUp, want := range map[bool]int{false: 1, true: 0} {
		var requests atomic.Int32
		n, g := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) {
			requests.Add(1)
			write(conn, noContent)
		}}, &fakeGoogle{}
		caller, waits := n.caller(t, delivery.Options{Publisher: g}), 0
		for _, to := range []target.Target{{HTTP: &target.HTTP{URL: "http://app.example/run"}}, pubSubTarget(target.PubSub{Topic: topic})} {
			ctx, cancel := context.WithCancel(t.Context())
			caller.Do(delivery.BeforeSend(ctx, func(context.Context) {
				if waits++; len(n.dials()) != 1 {
					t.Errorf("waited after dialling %v", n.dials())
				}
				if giveUp {
					cancel()
				}
			}), granted(to))
			cancel()
		}
		if waits != 2 || int(requests.Load()) != want || g.calls != want {
			t.Errorf("giving up %v: %d waits, %d requests and %d messages", giveUp, waits, requests.Load(), g.calls)
		}
	}
}
