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
	reserveBytes     = 128 << 20
	spaceCheckPeriod = 100 * time.Millisecond
)

// diskHealth keeps writes away from a disk that is full or has failed. Pebble cannot go on after a failed
// write to its log. So commits are refused while there is still some room, and if one fails anyway, all
// later ones are. It is Pebble's logger too.
type diskHealth struct {
	fs  vfs.FS
	dir string
	// panicked means that Pebble panicked, perhaps holding locks that Close needs.
	panicked atomic.Bool
	logging  rate.Sometimes

	mu           sync.Mutex
	failure      error
	hasRoomUntil time.Time
}

func newDiskHealth(fs vfs.FS, dir string) *diskHealth {
	return &diskHealth{fs: fs, dir: dir, logging: rate.Sometimes{Interval: 10 * time.Second}}
}

func (h *diskHealth) checkWritable() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if h.failure != nil || now.Before(h.hasRoomUntil) {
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
	h.hasRoomUntil = now.Add(spaceCheckPeriod)
	return nil
}

// fail refuses all later writes, and returns the error that they get.
func (h *diskHealth) fail(cause error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil {
		h.failure = fmt.Errorf("cannot write to %s; free some space or repair the disk, then restart: %w", h.dir, cause)
	}
	return h.failure
}

// recoverPanic turns the panic with which Pebble reports a failed write into an error.
func (h *diskHealth) recoverPanic(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			cause, ok := value.(error)
			if !ok {
				cause = fmt.Errorf("%v", value)
			}
			h.panicked.Store(true)
			err = h.fail(cause)
		}
	}()
	return call()
}

func (h *diskHealth) backgroundError(err error) { h.Errorf("%v", err) }

func (*diskHealth) Infof(string, ...any) {}

func (h *diskHealth) Errorf(format string, args ...any) {
	h.logging.Do(func() { slog.Error("embedded store", "dir", h.dir, "error", fmt.Sprintf(format, args...)) })
}

// Fatalf must not return. Under a commit the panic becomes that commit's error;
// in Pebble's own goroutines it ends the process, with the reason.
func (h *diskHealth) Fatalf(format string, args ...any) {
	panic(h.fail(fmt.Errorf(format, args...)))
}
