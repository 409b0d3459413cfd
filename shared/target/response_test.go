package target_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/target"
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
		failure          target.Failure
		bodySize         int
		took, retryAfter time.Duration
	}{
		{name: "short body", respond: sends(ok + "Content-Length: 2\r\n\r\nhi"), status: 200, bodySize: 2},
		{name: "redirect", respond: sends("HTTP/1.1 307 Go\r\nLocation: /next\r\nContent-Length: 0\r\n\r\n"), status: 307},
		{name: "upgrade", respond: sends("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"), status: 101},
		{name: "endless body", status: 200, bodySize: 1024, respond: func(conn net.Conn) {
			for write(conn, ok+"\r\n") {
			}
		}},
		{name: "trickling body", status: 200, bodySize: 3, took: 500 * time.Millisecond, respond: func(conn net.Conn) {
			for write(conn, ok+"\r\n"); write(conn, "x"); {
				time.Sleep(200 * time.Millisecond)
			}
		}},
		{name: "broken body", status: 200, bodySize: 2, respond: func(conn net.Conn) {
			write(conn, ok+"Content-Length: 9\r\n\r\nhi")
			conn.Close()
		}},
		{name: "endless headers", failure: target.Transport, respond: func(conn net.Conn) {
			for write(conn, ok); write(conn, "A: b\r\n"); {
			}
		}},
		{name: "slow answer", status: 204, took: 28 * time.Minute, respond: func(conn net.Conn) {
			time.Sleep(28 * time.Minute)
			write(conn, noContent)
		}},
		{name: "no answer", respond: func(net.Conn) {}, failure: target.Timeout, took: 29 * time.Minute},
		{name: "echoed query", respond: sends("POST /?key=hunter2 HTTP/1.1\r\n\r\n"), failure: target.Transport},
		{name: "retry in seconds", respond: retryAfter("120"), status: 429, retryAfter: 2 * time.Minute},
		{name: "retry at a date", respond: retryAfter("Sat, 01 Jan 2000 01:00:00 GMT"), status: 429, retryAfter: time.Hour},
		{name: "retry in the past", respond: retryAfter("Fri, 31 Dec 1999 01:00:00 GMT"), status: 429},
		{name: "retry negative", respond: retryAfter("-5"), status: 429},
		{name: "retry huge", respond: retryAfter(strings.Repeat("9", 30)), status: 429, retryAfter: 365 * 24 * time.Hour},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := &network{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) { c.respond(conn) }}
				call, start := callTo(to("http://app.example/?key=hunter2")), time.Now()
				call.Timeout = 29 * time.Minute
				got := n.caller(t, target.Options{}).Do(t.Context(), call)
				if got.Status != c.status || got.Failure != c.failure || len(got.Body) != c.bodySize || got.RetryAfter != c.retryAfter ||
					time.Since(start) != c.took || (got.Error == "") != (c.failure == target.None) || strings.Contains(got.Error, "hunter2") {
					t.Errorf("got %+v after %v", got, time.Since(start))
				}
				time.Sleep(time.Second) // virtual: lets the trickling server notice
			})
		})
	}
}

func TestOurOwnDeadlineIsNotTheTargetsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{addresses: []string{publicAddress}, respond: func(net.Conn, *http.Request, []byte) {}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := n.caller(t, target.Options{}).Do(ctx, callTo(to("http://app.example"))); got.Failure != target.Ours {
			t.Errorf("got %+v", got)
		}
	})
}
