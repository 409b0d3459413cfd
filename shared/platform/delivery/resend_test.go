package delivery_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

func TestACallGoesAgainOnlyIfItMayHaveMissedTheHandler(t *testing.T) {
	const ms = time.Millisecond
	closing := func(status string) string {
		return "HTTP/1.1 " + status + " No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
	}
	for _, c := range []struct {
		name string
		// The first call is answered after answerIn. The second follows it after
		// idle, and its connection sends sentBeforeClose and closes after closeIn.
		answerIn, idle, closeIn time.Duration
		body, sentBeforeClose   string
		again                   bool
	}{
		{name: "an idle timeout crosses the call", answerIn: 30 * ms, idle: 2 * time.Second, closeIn: 29 * ms, body: "x", again: true},
		{name: "a lost packet delays the close", answerIn: 30 * ms, idle: 2 * time.Second, closeIn: 230 * ms, again: true},
		{name: "a busy connection closes sooner than it could answer", answerIn: 30 * ms, closeIn: 10 * ms, again: true},
		{name: "an idle timeout says 408", idle: time.Second, sentBeforeClose: closing("408"), again: true},
		{name: "an unread body garbles the request", body: "x", sentBeforeClose: closing("501"), again: true},
		{name: "the handler refuses the request", sentBeforeClose: closing("400")},
		{name: "the handler says 408 after some work", idle: time.Second, closeIn: time.Second, sentBeforeClose: closing("408")},
		{name: "the handler crashes at once", answerIn: 30 * ms, closeIn: 30 * ms},
		{name: "the handler crashes after some work", answerIn: 30 * ms, idle: 2 * time.Second, closeIn: 300 * ms},
		{name: "a slow handler crashes halfway", answerIn: 2 * time.Second, idle: 2 * time.Second, closeIn: time.Second},
		{name: "the handler begins to answer", idle: 2 * time.Second, sentBeforeClose: "HTTP/1.1 100 Continue\r\n\r\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var bodies []string
				n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, body []byte) {
					if bodies = append(bodies, string(body)); len(bodies) != 2 {
						time.Sleep(c.answerIn)
						write(conn, noContent)
						return
					}
					if time.Sleep(c.closeIn); c.sentBeforeClose != "" {
						write(conn, c.sentBeforeClose)
					}
					conn.Close()
				}}
				caller := n.caller(t, delivery.Options{})
				call := callTo(httpTarget(target.HTTP{URL: "http://app.example", Body: c.body, Headers: map[string]string{"Idempotency-Key": "k"}}))
				caller.Do(t.Context(), call)
				time.Sleep(c.idle)
				got, connections := caller.Do(t.Context(), call), 1
				if c.again {
					connections++
				}
				if (got.Status == 204) != c.again || len(n.dials()) != connections || len(bodies) != connections+1 || bodies[connections] != c.body {
					t.Errorf("got %+v after the bodies %q on %d connections", got, bodies, len(n.dials()))
				}
			})
		})
	}
}

func TestACallThatGoesAgainTakesNoOtherIdleConnectionAndStopsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const idle = 3
		var requests atomic.Int32
		n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) {
			if requests.Add(1) > idle {
				conn.Close()
				return
			}
			time.Sleep(time.Second)
			write(conn, noContent)
		}}
		caller, call := n.caller(t, delivery.Options{}), callTo(to("http://app.example"))
		for range idle {
			go caller.Do(t.Context(), call)
		}
		time.Sleep(2 * time.Second)
		if got := caller.Do(t.Context(), call); got.Failure != delivery.Transport || requests.Load() != idle+2 || len(n.dials()) != idle+1 {
			t.Errorf("got %+v after %d requests on %d connections", got, requests.Load(), len(n.dials()))
		}
	})
}

func TestAConnectionThatIsOldOrClosedOrOutOfStepIsNotUsedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		idle  time.Duration
		after func(net.Conn)
	}{
		"old":         {5 * time.Second, func(net.Conn) {}},
		"closed":      {time.Millisecond, func(conn net.Conn) { conn.Close() }},
		"out of step": {time.Millisecond, func(conn net.Conn) { write(conn, "more") }},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) {
				write(conn, noContent)
				c.after(conn)
			}}
			caller, call := n.caller(t, delivery.Options{}), callTo(to("http://app.example"))
			caller.Do(t.Context(), call)
			time.Sleep(c.idle)
			if got := caller.Do(t.Context(), call); got.Status != 204 || len(n.dials()) != 2 {
				t.Errorf("%s: got %+v on %d connections", name, got, len(n.dials()))
			}
		})
	}
}

func TestCallsAvoidAnIdleTimeoutThatOneHasMet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crossed, answered := 0, map[net.Conn]time.Time{}
		n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) {
			if at, used := answered[conn]; used && time.Since(at) == 2*time.Second {
				crossed++
				conn.Close()
				return
			}
			answered[conn] = time.Now()
			write(conn, noContent)
		}}
		caller := n.caller(t, delivery.Options{})
		for _, idle := range []int{0, 2, 2, 2, 1} {
			time.Sleep(time.Duration(idle) * time.Second)
			if got := caller.Do(t.Context(), callTo(to("http://app.example"))); got.Status != 204 {
				t.Errorf("got %+v", got)
			}
		}
		if crossed != 1 || len(n.dials()) != 4 {
			t.Errorf("%d calls met a close, on %d connections", crossed, len(n.dials()))
		}
	})
}

func TestIdleConnectionsAreBoundedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const most = 4096
		var open atomic.Int32
		caller := loopbackCaller(t, delivery.Options{Dialer: pipeDialer(func(conn net.Conn) {
			open.Add(1)
			defer open.Add(-1)
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			write(conn, noContent)
			_, _ = conn.Read(make([]byte, 1))
		})})
		for port := range most + 10 {
			caller.Do(t.Context(), callTo(to("http://127.0.0.1:"+strconv.Itoa(port+1))))
		}
		synctest.Wait()
		kept := open.Load()
		if time.Sleep(5 * time.Second); kept != most || open.Load() != 0 {
			t.Errorf("kept %d connections, and %d after 5 s", kept, open.Load())
		}
	})
}

// listen serves each connection to a loopback port, and then closes it.
func listen(t *testing.T, serve func(net.Conn)) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

func loopbackCaller(t *testing.T, options delivery.Options) *delivery.Caller {
	options.Policy.AllowLoopback = true
	caller := delivery.NewCaller(options)
	t.Cleanup(caller.Close)
	return caller
}

// closeRacingConn has the server close just as the second request leaves, and holds
// back the close until the request has gone.
type closeRacingConn struct {
	net.Conn
	writes      int
	closeServer func()
	sent        chan struct{}
	late        time.Duration
}

func (c *closeRacingConn) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	if conn, err = new(net.Dialer).DialContext(ctx, network, address); c.Conn != nil {
		return conn, err
	}
	c.Conn = conn
	return c, err
}

func (c *closeRacingConn) Write(p []byte) (int, error) {
	if c.writes++; c.writes == 2 {
		c.closeServer()
		defer close(c.sent)
	}
	return c.Conn.Write(p)
}

func (c *closeRacingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		<-c.sent
		time.Sleep(c.late)
	}
	return n, err
}

func TestAResetShowsThatABusyConnectionClosedBeforeTheCall(t *testing.T) {
	for _, late := range []time.Duration{0, 600 * time.Millisecond} {
		t.Run(late.String(), func(t *testing.T) { sendAsTheServerCloses(t, late) })
	}
}

func sendAsTheServerCloses(t *testing.T, late time.Duration) {
	var handled atomic.Int32
	served := make(chan net.Conn, 2)
	url := listen(t, func(conn net.Conn) {
		served <- conn
		for in := bufio.NewReader(conn); ; write(conn, noContent) {
			if _, err := http.ReadRequest(in); err != nil {
				return
			}
			handled.Add(1)
		}
	})
	caller := loopbackCaller(t, delivery.Options{Dialer: &closeRacingConn{closeServer: func() { (<-served).Close() }, sent: make(chan struct{}), late: late}})
	for i := range int32(2) {
		if got := caller.Do(t.Context(), callTo(to(url))); got.Status != 204 || handled.Load() != i+1 {
			t.Fatalf("got %+v, and the handler ran %d times", got, handled.Load())
		}
	}
}

var largestBody = strings.Repeat("x", 1<<20)

func TestAnAnswerCountsThoughTheServerClosesWithTheBodyUnread(t *testing.T) {
	for status, response := range map[int]string{
		413: "HTTP/1.1 413 Too large\r\nContent-Length: 2\r\n\r\nhi",
		200: "HTTP/1.0 200 OK\r\n\r\nhi",
	} {
		url := listen(t, func(conn net.Conn) {
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				write(conn, response)
			}
		})
		caller := loopbackCaller(t, delivery.Options{})
		for range 10 {
			if got := caller.Do(t.Context(), callTo(httpTarget(target.HTTP{URL: url, Body: largestBody}))); got.Status != status || got.Failure != delivery.None || string(got.Body) != "hi" {
				t.Fatalf("want %d, got %+v", status, got)
			}
		}
	}
}

type pipeDialer func(net.Conn)

func (serve pipeDialer) DialContext(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		serve(far)
	}()
	return near, nil
}

func TestAServerThatAnswersFirstGetsAWhileToReadTheBody(t *testing.T) {
	for _, c := range []struct {
		readsAfter, took time.Duration
		whole            bool
	}{{time.Second, time.Second, true}, {time.Hour, 5 * time.Second, false}} {
		synctest.Test(t, func(t *testing.T) {
			read, start := make(chan int64), time.Now()
			caller := loopbackCaller(t, delivery.Options{Dialer: pipeDialer(func(conn net.Conn) {
				r, _ := http.ReadRequest(bufio.NewReader(conn))
				write(conn, noContent)
				time.Sleep(c.readsAfter)
				n, _ := io.Copy(io.Discard, r.Body)
				read <- n
			})})
			got := caller.Do(t.Context(), callTo(httpTarget(target.HTTP{URL: "http://127.0.0.1", Body: largestBody})))
			if took, n := time.Since(start), <-read; got.Status != 204 || got.Failure != delivery.None || took != c.took || (n == 1<<20) != c.whole {
				t.Errorf("got %+v after %v, and the server read %d bytes", got, took, n)
			}
		})
	}
}
