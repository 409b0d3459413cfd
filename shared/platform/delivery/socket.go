package delivery

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

// socket is a connection's bytes, above TLS if there is any. It paces what is
// read, and notices a reset.
type socket struct {
	net.Conn
	tcp net.Conn
	// setup is how long connecting took, which is at least one round trip.
	setup time.Duration
	// meter belongs to the call that last used the connection.
	meter atomic.Pointer[meter]
	reset atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if m := s.meter.Load(); m != nil && err == nil {
		return n, m.charge(n)
	}
	return n, s.note(err)
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	return n, s.note(err)
}

func (s *socket) note(err error) error {
	if isReset(err) {
		s.reset.Store(true)
	}
	return err
}

// isReset tells an error of the system, whose number differs between systems,
// from an orderly end or our own Close.
func isReset(err error) bool {
	_, ok := errors.AsType[syscall.Errno](err)
	return ok
}

// wasReset reports whether the target's system threw away bytes that we sent.
// If the target had closed first, its reset follows the close by up to a round
// trip, and only a write reveals it.
func (s *socket) wasReset(ctx context.Context) bool {
	if !s.reset.Load() {
		select {
		case <-time.After(s.setup):
		case <-ctx.Done():
		}
		_ = s.tcp.SetWriteDeadline(time.Now().Add(closeSlack)) // if it fails, so does the write
		_, err := s.tcp.Write(nil)
		_ = s.note(err)
	}
	return s.reset.Load()
}
