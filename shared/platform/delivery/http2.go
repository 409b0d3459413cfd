package delivery

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"golang.org/x/net/http2"
)

const frameHeaderSize = 9

var errNotTaken = errors.New("the server said that it did not take the request")

// notTakenErrors are net/http's messages for a stream that a GOAWAY left out, or
// that was never opened. It does not export the errors themselves.
var notTakenErrors = []string{
	"http2: Transport received Server's graceful shutdown GOAWAY",
	"http2: client conn not usable",
	"http2: client conn could not be established",
}

// beginsHTTP2 reports whether a server's first bytes are a SETTINGS frame.
func beginsHTTP2(in *bufio.Reader) bool {
	start, _ := in.Peek(frameHeaderSize) // fewer bytes are no frame
	frame, err := http2.ReadFrameHeader(bytes.NewReader(start))
	return err == nil && frame.Type == http2.FrameSettings && frame.StreamID == 0
}

type http2Conn struct {
	*http.ClientConn
	changed chan struct{}
}

func newHTTP2(ctx context.Context, s *socket, address string) (http2Conn, error) {
	// The socket has already done any TLS, so net/http is told that there is none.
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return &frameFilter{socket: s}, nil },
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderSize,
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	conn, err := transport.NewClientConn(ctx, "http", address)
	if err != nil {
		return http2Conn{}, err
	}
	changed := make(chan struct{}, 1)
	conn.SetStateHook(func(*http.ClientConn) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	return http2Conn{conn, changed}, nil
}

func (c http2Conn) usable() bool { return c.Available() > 0 }

func (c http2Conn) finish(ctx context.Context, _ *http.Response) bool {
	for c.InFlight() > 0 {
		select {
		case <-c.changed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (c http2Conn) roundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.RoundTrip(req)
	if err == nil {
		return resp, nil
	}
	stream, isStreamError := errors.AsType[http2.StreamError](err)
	switch {
	case isStreamError && stream.Code == http2.ErrCodeRefusedStream, slices.Contains(notTakenErrors, err.Error()):
		return nil, errNotTaken
	case errors.Is(err, io.ErrUnexpectedEOF), isReset(err):
		return nil, unansweredError{err}
	}
	return nil, err
}

// frameFilter reads one frame at a time, so that the socket's meter charges for
// each. It drops the kinds that a client ignores, since net/http logs every one.
type frameFilter struct {
	*socket
	header  bytes.Buffer
	payload io.LimitedReader
}

func (f *frameFilter) Read(p []byte) (int, error) {
	for f.header.Len() == 0 && f.payload.N == 0 {
		frame, err := http2.ReadFrameHeader(io.TeeReader(f.socket, &f.header))
		if err != nil {
			return 0, err
		}
		f.payload = io.LimitedReader{R: f.socket, N: int64(frame.Length)}
		if frame.Type == http2.FramePriority || frame.Type > http2.FrameContinuation {
			f.header.Reset()
			if _, err := io.CopyN(io.Discard, &f.payload, f.payload.N); err != nil {
				return 0, err
			}
		}
	}
	if f.header.Len() > 0 {
		return f.header.Read(p)
	}
	return f.payload.Read(p)
}
