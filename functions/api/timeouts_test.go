package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
)

// pipeListener accepts the connections that are put in it.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { return nil }

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// connect sends a request's head to an HTTP server for the API, over a
// connection without buffers.
func (s *testAPI) connect(method, path string, length int) net.Conn {
	ours, theirs := net.Pipe()
	s.t.Cleanup(func() { _ = ours.Close() })
	listener := make(pipeListener, 1)
	listener <- theirs
	close(listener)
	_ = (&http.Server{Handler: s.handler}).Serve(listener) // returns once it has accepted
	_, err := fmt.Fprintf(ours, "%s %s HTTP/1.1\r\nHost: fairlane\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", method, path, adminKey, length)
	check(s.t, err)
	return ours
}

func TestASlowCallerIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newTestAPI(t), time.Now()
		resp, err := http.ReadResponse(bufio.NewReader(s.connect("POST", acme+"/jobs", 1<<20)), nil)
		check(t, err)
		if resp.StatusCode != http.StatusRequestTimeout || time.Since(start) != budget.UploadTimeout {
			t.Errorf("an upload that stalled got %s after %s", resp.Status, time.Since(start))
		}

		s.do("PUT", nightly, triggerWith(`"body":"`+largeBody+`"`)).want(201)
		conn := s.connect("GET", nightly, 0)
		time.Sleep(budget.ReplyTimeout + time.Second)
		if n, _ := io.Copy(io.Discard, conn); n > 0 {
			t.Errorf("a reader that stalled was still sent %d bytes", n)
		}
	})
}

func TestARefusedCallerCanFinishSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, sent := newTestAPI(t).connect("PUT", acme, 2<<20), make(chan error)
		go func() {
			_, err := io.WriteString(conn, strings.Repeat(" ", 2<<20))
			sent <- err
		}()
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, err)
		if err := <-sent; err != nil || resp.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("got %s, and sending gave %v", resp.Status, err)
		}
	})
}
