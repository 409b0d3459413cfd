package embedded

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"
)

const (
	// reserveBytes leaves Pebble room to finish its flushes and compactions.
	reserveBytes  = 128 << 20
	spaceCheckGap = 100 * time.Millisecond
)

// health keeps writes away from a disk that is full or has failed. Pebble
// cannot go on after a failed log write, so commits are refused while there is
// still room, and for good if one fails all the same. It is Pebble's logger too.
type health struct {
	fs  vfs.FS
	dir string
	// wedged means that Pebble panicked, perhaps holding locks that Close needs.
	wedged  atomic.Bool
	logging rate.Sometimes

	mu        sync.Mutex
	failure   error
	roomUntil time.Time
}

func newHealth(fs vfs.FS, dir string) *health {
	return &health{fs: fs, dir: dir, logging: rate.Sometimes{Interval: 10 * time.Second}}
}

func (h *health) admit() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if h.failure != nil || now.Before(h.roomUntil) {
		return h.failure
	}
	usage, err := h.fs.GetDiskUsage(h.dir)
	if err != nil {
		return fmt.Errorf("check the free space of %s: %w", h.dir, err)
	}
	if usage.AvailBytes < reserveBytes {
		return fmt.Errorf("%w: %s has %d MiB free, and writes resume at %d MiB",
			ErrDiskFull, h.dir, usage.AvailBytes>>20, reserveBytes>>20)
	}
	h.roomUntil = now.Add(spaceCheckGap)
	return nil
}

// fail refuses all later writes, and returns the error that they get.
func (h *health) fail(cause error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil {
		h.failure = fmt.Errorf("cannot write to %s; free some space or repair the disk, then restart: %w", h.dir, cause)
	}
	return h.failure
}

// contain turns the panic with which Pebble reports a failed write into an error.
func (h *health) contain(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			cause, ok := value.(error)
			if !ok {
				cause = fmt.Errorf("%v", value)
			}
			h.wedged.Store(true)
			err = h.fail(cause)
		}
	}()
	return call()
}

func (h *health) backgroundError(err error) { h.Errorf("%v", err) }

func (*health) Infof(string, ...any) {}

func (h *health) Errorf(format string, args ...any) {
	h.logging.Do(func() { slog.Error("embedded store", "dir", h.dir, "error", fmt.Sprintf(format, args...)) })
}

// Fatalf must not return. Under a commit the panic becomes that commit's error;
// in Pebble's own goroutines it ends the process, with the reason.
func (h *health) Fatalf(format string, args ...any) {
	panic(h.fail(fmt.Errorf(format, args...)))
}
