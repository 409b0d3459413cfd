package delivery_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
)

func TestResponses(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	sends := func(text string) func(net.Conn) { return func(conn net.Conn) { write(conn, text) } }
	retryAfter := func(value string) func(net.Conn) {
		return sends("HTTP/1.1 429 Slow\r\nContent-Length: 0\r\nRetry-After: " + value + "\r\n\r\n")
	}
	for _, c := range []struct {
		name             string
		respond          func(net.Conn)
		status           int
		failure          delivery.Failure
		bodySize         int
		took, retryAfter time.Duration
	}{
		{name: "short body", respond: sends(ok + "Content-Length: 2\r\n\r\nhi"), status: 200, bodySize: 2},
		{name: "redirect to nowhere", respond: sends("HTTP/1.1 307 Go\r\nContent-Length: 0\r\n\r\n"), status: 307},
		{name: "upgrade", respond: sends("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"), status: 101},
		{name: "trickling body", status: 200, failure: delivery.Timeout, bodySize: 29, took: 29 * time.Minute, respond: func(conn net.Conn) {
			write(conn, ok+"\r\n")
			for time.Sleep(time.Second / 2); write(conn, "x"); {
				time.Sleep(time.Minute)
			}
		}},
		{name: "slow body", status: 200, bodySize: 4, took: time.Minute, respond: func(conn net.Conn) {
			write(conn, ok+"Content-Length: 4\r\n\r\ndo")
			time.Sleep(time.Minute)
			write(conn, "ne")
		}},
		{name: "broken body", status: 200, failure: delivery.Transport, bodySize: 2, respond: func(conn net.Conn) {
			write(conn, ok+"Content-Length: 9\r\n\r\nhi")
			conn.Close()
		}},
		{name: "broken chunks", status: 404, failure: delivery.Transport, bodySize: 2, respond: func(conn net.Conn) {
			write(conn, "HTTP/1.1 404 No\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
			conn.Close()
		}},
		{name: "endless early hints", failure: delivery.Transport, respond: func(conn net.Conn) {
			for write(conn, strings.Repeat("HTTP/1.1 103 Soon\r\n\r\n", 100)) {
			}
		}},
		{name: "endless headers", failure: delivery.Transport, respond: func(conn net.Conn) {
			for write(conn, ok); write(conn, strings.Repeat("A: b\r\n", 600)); {
			}
		}},
		{name: "too many headers of use", failure: delivery.Transport, respond: sends(ok + strings.Repeat("Date: today\r\n", 3000) + "\r\n")},
		{name: "slow answer", status: 204, took: 28 * time.Minute, respond: func(conn net.Conn) {
			time.Sleep(28 * time.Minute)
			write(conn, noContent)
		}},
		{name: "no answer", respond: func(net.Conn) {}, failure: delivery.Timeout, took: 29 * time.Minute},
		{name: "echoed query", respond: sends("POST /?key=hunter2 HTTP/1.1\r\n\r\n"), failure: delivery.Transport},
		{name: "retry in seconds", respond: retryAfter("120"), status: 429, retryAfter: 2 * time.Minute},
		{name: "retry at a date", respond: retryAfter("Sat, 01 Jan 2000 01:00:00 GMT"), status: 429, retryAfter: time.Hour},
		{name: "retry in the past", respond: retryAfter("Fri, 31 Dec 1999 01:00:00 GMT"), status: 429},
		{name: "retry negative", respond: retryAfter("-5"), status: 429},
		{name: "retry in a fraction", respond: retryAfter("1.5"), status: 429, retryAfter: 1500 * time.Millisecond},
		{name: "retry with a unit", respond: retryAfter("30 seconds"), status: 429, retryAfter: 30 * time.Second},
		{name: "retry twice", respond: retryAfter("30, 30"), status: 429, retryAfter: 30 * time.Second},
		{name: "retry at a Unix time", respond: retryAfter("946684860"), status: 429, retryAfter: time.Minute},
		{name: "retry in a zone", respond: retryAfter("Sat, 1 Jan 2000 02:00:00 +0100"), status: 429, retryAfter: time.Hour},
		{name: "retry in RFC 3339", respond: retryAfter("2000-01-01T01:00:00Z"), status: 429, retryAfter: time.Hour},
		{name: "retry by a slow clock", status: 429, retryAfter: time.Minute,
			respond: retryAfter("Fri, 31 Dec 1999 01:01:00 GMT\r\nDate: Fri, 31 Dec 1999 01:00:00 GMT")},
		{name: "retry in words", respond: retryAfter("soon"), status: 429},
		{name: "retry huge", respond: retryAfter(strings.Repeat("9", 30)), status: 429, retryAfter: 365 * 24 * time.Hour},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) { c.respond(conn) }}
				call, start := callTo(to("http://app.example/?key=hunter2")), time.Now()
				call.Timeout = 29 * time.Minute
				got := n.caller(t, delivery.Options{}).Do(t.Context(), call)
				if got.Status != c.status || got.Failure != c.failure || len(got.Body) != c.bodySize || got.RetryAfter != c.retryAfter ||
					time.Since(start) != c.took || (got.Error == "") != (c.failure == delivery.None) || strings.Contains(got.Error, "hunter2") {
					t.Errorf("got %+v after %v", got, time.Since(start))
				}
				time.Sleep(time.Minute) // virtual: lets the trickling server notice
			})
		})
	}
}

func TestOurOwnDeadlineIsNotTheTargetsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(net.Conn, *http.Request, []byte) {}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := n.caller(t, delivery.Options{}).Do(ctx, callTo(to("http://app.example"))); got.Failure != delivery.Ours {
			t.Errorf("got %+v", got)
		}
	})
}
