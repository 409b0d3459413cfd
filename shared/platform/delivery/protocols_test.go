package delivery_test

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// answeredWith makes a call whose connection carries a response and closes.
func answeredWith(t *testing.T, call delivery.Call, response string) delivery.Result {
	n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, _ *http.Request, _ []byte) {
		write(conn, response)
		conn.Close()
	}}
	return n.caller(t, delivery.Options{}).Do(t.Context(), call)
}

func compressed(text string, compress func(io.Writer) io.WriteCloser) string {
	var b bytes.Buffer
	w := compress(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func gzipped(text string) string {
	return compressed(text, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func TestResponsesAsServersSendThem(t *testing.T) {
	const ok, done = "HTTP/1.1 200 OK\r\n", "Content-Length: 4\r\n\r\ndone"
	withZlib := compressed("done", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) })
	bare := compressed("done", func(w io.Writer) io.WriteCloser { z, _ := flate.NewWriter(w, 1); return z })
	var numbers strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&numbers, i*i)
	}
	for name, c := range map[string]struct{ response, want string }{
		"HTTP/1.0":           {"HTTP/1.0 200 OK\r\n\r\ndone", "done"},
		"bare line feeds":    {"\nHTTP/1.1 200\nContent-Length: 4\n\ndone", "done"},
		"interim responses":  {strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 3000) + "HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + ok + done, "done"},
		"one large header":   {ok + "Content-Security-Policy: " + strings.Repeat("a", 300<<10) + "\r\n" + done, "done"},
		"many headers":       {ok + strings.Repeat("Set-Cookie: a=b\r\n", 10_000) + done, "done"},
		"malformed headers":  {ok + "no colon\r\nX-Caf\xe9: \xe9\x01\r\n folded\r\n" + done, "done"},
		"chunked twice":      {ok + strings.Repeat("Transfer-Encoding: chunked\r\n", 2) + "\r\n4\r\ndone\r\n0\r\nTrailer: x\r\n\r\n", "done"},
		"identity coding":    {ok + "Transfer-Encoding: identity\r\n" + done, "done"},
		"gzip":               {ok + "Content-Encoding: gzip\r\n\r\n" + gzipped(numbers.String()), numbers.String()[:1024]},
		"gzip that expands":  {ok + "Content-Encoding: gzip\r\n\r\n" + gzipped(largestBody), largestBody[:1024]},
		"gzip in name only":  {ok + "Content-Encoding: gzip\r\n" + done, "done"},
		"deflate":            {ok + "Content-Encoding: deflate\r\n\r\n" + withZlib, "done"},
		"deflate, no header": {ok + "Content-Encoding: deflate\r\n\r\n" + bare, "done"},
		"brotli":             {ok + "Content-Encoding: br\r\n\r\n\x8b\x01", "[a body compressed with br]"},
		"Latin-1":            {ok + "Content-Type: text/html; charset=ISO-8859-1\r\n\r\ncaf\xe9!", "café!"},
		"UTF-8 misnamed":     {ok + "Content-Type: text/html; charset=ISO-8859-1\r\n\r\ncafé", "café"},
		"UTF-16":             {ok + "\r\n\xff\xfeo\x00k\x00", "ok"},
		"binary":             {ok + "\r\n\x89PNG", "\uFFFDPNG"},
		"a character cut":    {ok + "\r\n" + strings.Repeat("€", 2000), strings.Repeat("€", 341)},
	} {
		if got := answeredWith(t, callTo(to("http://app.example")), c.response); got.Status != 200 || got.Failure != delivery.None || string(got.Body) != c.want {
			t.Errorf("%s: got %d, %q and %q", name, got.Status, got.Error, got.Body)
		}
	}
}

func TestHeaderNamesKeepTheirCase(t *testing.T) {
	var lines []string
	caller := loopbackCaller(t, delivery.Options{Dialer: pipeDialer(func(conn net.Conn) {
		in := textproto.NewReader(bufio.NewReader(conn))
		for line, _ := in.ReadLine(); line != ""; line, _ = in.ReadLine() {
			name, _, _ := strings.Cut(line, ":")
			lines = append(lines, name)
		}
		write(conn, noContent)
	})})
	call := callTo(httpTarget(target.HTTP{URL: "http://127.0.0.1", Body: "{}", Headers: map[string]string{
		"SOAPAction": "a", "x-api-key": "b", "Idempotency-Key": "c", "user-agent": "d", "content-TYPE": "e",
	}}))
	call.Secrets = secrets
	caller.Do(t.Context(), call)
	slices.Sort(lines)
	if want := []string{
		"Content-Length", "Fairlane-Attempt", "Fairlane-Class", "Fairlane-Instant", "Fairlane-Tenant", "Fairlane-Trigger", "Host",
		"Idempotency-Key", "POST / HTTP/1.1", "SOAPAction", "content-TYPE", "user-agent",
		"webhook-id", "webhook-signature", "webhook-timestamp", "x-api-key",
	}; !slices.Equal(lines, want) {
		t.Errorf("sent %q", lines)
	}
}

func TestHTTP2IsUsedOnlyWhereHTTP1IsNotSpoken(t *testing.T) {
	for _, c := range []struct {
		name        string
		announced   []string
		want        string
		connections int32
	}{
		{"both", []string{"h2", "http/1.1"}, "HTTP/1.1", 1},
		{"HTTP/2 only", []string{"h2"}, "HTTP/2.0", 2},
		{"no ALPN", []string{}, "HTTP/1.1", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			var connections, handled atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				w.Header().Set("Large", largestBody[:200<<10])
				fmt.Fprint(w, r.Proto, " ", len(body), " ", r.Header.Get("Webhook-Id"), " ", handled.Add(1))
			}))
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					connections.Add(1)
				}
			}
			server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: c.announced}
			server.StartTLS()
			defer server.Close()
			roots := x509.NewCertPool()
			roots.AddCert(server.Certificate())
			caller := loopbackCaller(t, delivery.Options{Roots: roots})
			for i := range 3 {
				if i == 2 {
					caller.Close() // the next connection needs no second handshake
				}
				got := caller.Do(t.Context(), callTo(httpTarget(target.HTTP{URL: server.URL, Body: largestBody})))
				if want := fmt.Sprint(c.want, " 1048576 fire_1 ", i+1); string(got.Body) != want {
					t.Errorf("got %q and %q, want %q", got.Error, got.Body, want)
				}
			}
			if connections.Load() != c.connections+1 {
				t.Errorf("opened %d connections", connections.Load())
			}
		})
	}
}

// serveFrames is a server without TLS that speaks only HTTP/2. It closes a
// connection when respond returns false.
func serveFrames(t *testing.T, respond func(f *http2.Framer, stream uint32) bool) (url string) {
	return listen(t, func(conn net.Conn) {
		f, preface := http2.NewFramer(conn, conn), make([]byte, len(http2.ClientPreface))
		_ = f.WriteSettings()
		if _, _ = io.ReadFull(conn, preface); string(preface) == http2.ClientPreface {
			for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
				if frame.Header().Type == http2.FrameHeaders && !respond(f, frame.Header().StreamID) {
					break
				}
			}
		}
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	})
}

func writeOK(f *http2.Framer, stream uint32, end bool) bool {
	var block bytes.Buffer
	_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
	return f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: end}) == nil
}

func TestAnHTTP2CallGoesAgainOnlyIfTheServerDidNotTakeIt(t *testing.T) {
	reset := func(code http2.ErrCode) func(*http2.Framer, uint32) bool {
		return func(f *http2.Framer, stream uint32) bool { return f.WriteRSTStream(stream, code) == nil }
	}
	for name, c := range map[string]struct {
		second   func(f *http2.Framer, stream uint32) bool
		requests int32
		failure  delivery.Failure
	}{
		"GOAWAY before it": {func(f *http2.Framer, stream uint32) bool { return f.WriteGoAway(stream-2, http2.ErrCodeNo, nil) == nil }, 3, delivery.None},
		"refused":          {reset(http2.ErrCodeRefusedStream), 3, delivery.None},
		"GOAWAY after it":  {func(f *http2.Framer, stream uint32) bool { return f.WriteGoAway(stream, http2.ErrCodeNo, nil) != nil }, 2, delivery.Transport},
		"reset":            {reset(http2.ErrCodeProtocol), 2, delivery.Transport},
		"broken body": {func(f *http2.Framer, stream uint32) bool {
			return writeOK(f, stream, false) && reset(http2.ErrCodeInternal)(f, stream)
		}, 2, delivery.Transport},
	} {
		var requests atomic.Int32
		url := serveFrames(t, func(f *http2.Framer, stream uint32) bool {
			if requests.Add(1) == 2 {
				return c.second(f, stream)
			}
			return writeOK(f, stream, true)
		})
		caller, call := loopbackCaller(t, delivery.Options{}), callTo(httpTarget(target.HTTP{URL: url, Body: "x"}))
		first, second := caller.Do(t.Context(), call), caller.Do(t.Context(), call)
		if first.Status != 200 || second.Failure != c.failure || requests.Load() != c.requests {
			t.Errorf("%s: got %+v and %+v after %d requests", name, first, second, requests.Load())
		}
	}
}

func TestAServerThatRefusesEveryStreamFailsTheCall(t *testing.T) {
	var requests atomic.Int32
	url := serveFrames(t, func(f *http2.Framer, stream uint32) bool {
		requests.Add(1)
		return f.WriteRSTStream(stream, http2.ErrCodeRefusedStream) == nil
	})
	if got := loopbackCaller(t, delivery.Options{}).Do(t.Context(), callTo(to(url))); got.Failure != delivery.Transport || requests.Load() != 2 {
		t.Errorf("got %+v after %d requests", got, requests.Load())
	}
}

func TestATargetCannotWriteToTheLog(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	const altSvc = 0xa
	url := serveFrames(t, func(f *http2.Framer, stream uint32) bool {
		return f.WriteRawFrame(altSvc, 0, 0, []byte("elsewhere")) == nil && writeOK(f, stream, true)
	})
	unknownFrame := loopbackCaller(t, delivery.Options{}).Do(t.Context(), callTo(to(url)))

	var pastItsLength delivery.Result
	synctest.Test(t, func(t *testing.T) {
		n := answering("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nGET /?key=hunter2", publicAddress)
		pastItsLength = n.caller(t, delivery.Options{}).Do(t.Context(), callTo(to("http://app.example/?key=hunter2")))
		synctest.Wait()
	})
	if unknownFrame.Status != 200 || pastItsLength.Status != 200 || logged.Len() > 0 {
		t.Errorf("got %+v and %+v, and logged %q", unknownFrame, pastItsLength, &logged)
	}
}
