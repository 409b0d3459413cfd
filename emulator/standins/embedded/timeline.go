package embedded

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ceilingAhead is how far ahead of the clock the ceiling is put. So readers store it about once a second,
// and after a crash commit timestamps run at most a second ahead.
const ceilingAhead = time.Second

// version is the state after one commit.
type version struct {
	time     int64
	snapshot snapshot
	users    atomic.Int32
}

func newVersion(at int64, s snapshot) *version {
	v := &version{time: at, snapshot: s}
	v.users.Store(1)
	return v
}

func (v *version) release() {
	if v.users.Add(-1) == 0 {
		v.snapshot.release()
	}
}

// timeline hands out commit timestamps and snapshots, in Unix nanoseconds that
// never go back. Views see only durable commits, and a commit that one does not
// see has a later timestamp than the view's time.
type timeline struct {
	engine engine
	now    func() time.Time

	mu sync.Mutex
	// last is the latest time given to a commit or a view.
	last int64
	// pending holds the timestamps of commits that are not yet durable, in order.
	pending []int64
	current *version

	ceilingMu sync.Mutex
	// ceiling is a stored time at or after that of every view so far. After a restart, commit timestamps
	// begin above it, even if the clock has been set back.
	ceiling int64
}

func openTimeline(e engine, durable bool, now func() time.Time) (*timeline, error) {
	from := e.latest()
	defer from.close()
	t := &timeline{engine: e, now: now}
	for _, key := range []string{lastCommitKey, ceilingKey} {
		saved, _, err := from.get([]byte(key))
		if err != nil {
			return nil, err
		}
		at, _ := binary.Varint([]byte(saved.value))
		t.last = max(t.last, at)
	}
	t.current = newVersion(t.last, e.snapshot())
	if !durable {
		t.ceiling = math.MaxInt64
	}
	return t, nil
}

// assignCommitTime gives the batch the next commit timestamp. Only the one writer calls it.
func (t *timeline) assignCommitTime(b *batch) int64 {
	t.mu.Lock()
	at := max(t.now().UnixNano(), t.last+1)
	t.last = at
	t.pending = append(t.pending, at)
	t.mu.Unlock()

	b.setCommitTime(time.Unix(0, at))
	b.set(lastCommitKey, binary.AppendVarint(nil, at))
	return at
}

// publish shows a durable commit, and so all before it, to later views.
func (t *timeline) publish(v *version) {
	t.mu.Lock()
	t.pending = slices.DeleteFunc(t.pending, func(at int64) bool { return at <= v.time })
	if v.time > t.current.time {
		t.current, v = v, t.current
	}
	t.mu.Unlock()
	v.release()
}

// view returns the current version, to be released, and the latest time at
// which it is known to be current.
func (t *timeline) view() (*version, int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current.users.Add(1)
	if len(t.pending) > 0 {
		return t.current, t.pending[0] - 1
	}
	t.last = max(t.last, t.now().UnixNano())
	return t.current, t.last
}

// reserveTime returns the time to report for a view. It first raises the ceiling to that time, so that no
// later commit can get an earlier timestamp.
func (t *timeline) reserveTime(v *version, at int64) int64 {
	t.ceilingMu.Lock()
	defer t.ceilingMu.Unlock()
	if safe := max(t.ceiling, v.time); at > safe {
		if t.saveCeiling(max(at, t.now().Add(ceilingAhead).UnixNano())) != nil {
			// The snapshot was current at the earlier time too. Writers will report the disk's failure.
			return safe
		}
	}
	return at
}

func (t *timeline) saveCeiling(at int64) error {
	var b batch
	b.set(ceilingKey, binary.AppendVarint(nil, at))
	err := applyAndWait(t.engine, &b)
	if err == nil {
		t.ceiling = at
	}
	return err
}

// close lowers the ceiling to the last time used, so that timestamps do not run ahead after a clean restart.
func (t *timeline) close() {
	if t.ceiling > t.last {
		_ = t.saveCeiling(t.last) // the higher ceiling is safe to keep
	}
	t.current.release()
}
