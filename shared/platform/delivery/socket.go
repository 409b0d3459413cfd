package delivery

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// socket carries a connection's bytes, after decryption if it has TLS. It limits
// how fast they are read, and records a TCP reset.
type socket struct {
	net.Conn
	tcp net.Conn
	// connectTime is how long connecting took, which is at least one round trip.
	connectTime time.Duration
	// meter belongs to the call that last used the connection.
	meter atomic.Pointer[readMeter]
	reset atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if m := s.meter.Load(); m != nil && err == nil {
		return n, m.charge(n)
	}
	return n, s.recordReset(err)
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	return n, s.recordReset(err)
}

func (s *socket) recordReset(err error) error {
	if isReset(err) {
		s.reset.Store(true)
	}
	return err
}

// isReset takes any error from the operating system for a reset, whose number differs
// between systems. An orderly close, by either side, gives no such error.
func isReset(err error) bool {
	_, ok := errors.AsType[syscall.Errno](err)
	return ok
}

// wasReset reports whether the target threw away bytes that we sent, unread. A
// target that has closed answers them with a reset, up to a round trip after its
// close. Reading gives only EOF by then, so this waits and tries an empty write.
func (s *socket) wasReset(ctx context.Context) bool {
	if !s.reset.Load() {
		_ = span.Sleep(ctx, s.connectTime)                     // if ctx ends first, what is known by then will do
		_ = s.tcp.SetWriteDeadline(time.Now().Add(closeSlack)) // if it fails, so does the write
		_, err := s.tcp.Write(nil)
		_ = s.recordReset(err)
	}
	return s.reset.Load()
}
