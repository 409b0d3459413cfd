package embedded

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// fakeDisk watches and breaks the write-ahead log of a real folder.
type fakeDisk struct {
	vfs.FS
	nearlyFull, full atomic.Bool
	writes, syncs    atomic.Int64
	// syncBlocker holds syncs back while it is locked.
	syncBlocker sync.Mutex
}

func (d *fakeDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.nearlyFull.Load() {
		return vfs.DiskUsage{AvailBytes: reserveBytes - 1}, nil
	}
	return vfs.DiskUsage{AvailBytes: 1 << 40, TotalBytes: 1 << 40}, nil
}

func (d *fakeDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".log") {
		return file, err
	}
	return fakeLog{file, d}, nil
}

type fakeLog struct {
	vfs.File
	disk *fakeDisk
}

func (f fakeLog) Write(p []byte) (int, error) {
	f.disk.writes.Add(1)
	if f.disk.full.Load() {
		n, _ := f.File.Write(p[:len(p)/2])
		return n, syscall.ENOSPC
	}
	return f.File.Write(p)
}

func (f fakeLog) SyncData() error {
	f.disk.syncBlocker.Lock()
	defer f.disk.syncBlocker.Unlock()
	f.disk.syncs.Add(1)
	return f.File.SyncData()
}

func TestNearlyFullDiskPausesWrites(t *testing.T) {
	fake := &fakeDisk{FS: vfs.Default}
	db := mustOpenWith(t, noteOptions(t.TempDir()), fake, time.Now)
	check(t, put(t, db, notes, &note{ID: 1}))

	fake.nearlyFull.Store(true)
	db.engine.(*disk).health.hasRoomUntil = time.Time{}
	if err := put(t, db, notes, &note{ID: 2}); !errors.Is(err, ErrDiskFull) {
		t.Errorf("got %v, want ErrDiskFull", err)
	}
	if got := len(all(t, db, notes.Scan)); got != 1 {
		t.Errorf("read %d rows from a full disk, want 1", got)
	}
	fake.nearlyFull.Store(false)
	check(t, put(t, db, notes, &note{ID: 3}))
}

func TestFailedLogWriteKeepsEarlierCommits(t *testing.T) {
	fake, options := &fakeDisk{FS: vfs.Default}, noteOptions(t.TempDir())
	db, err := open(options, fake, time.Now)
	check(t, err)
	check(t, put(t, db, notes, &note{ID: 1}))

	fake.full.Store(true)
	for id := 2; id < 5; id++ {
		if err := put(t, db, notes, &note{ID: id}); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("write %d: got %v, want ENOSPC", id, err)
		}
	}
	if got := len(all(t, db, notes.Scan)); got != 1 {
		t.Errorf("read %d rows after the failure, want 1", got)
	}
	if err := db.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Close: got %v, want ENOSPC", err)
	}
	db = mustOpen(t, options)
	check(t, put(t, db, notes, &note{ID: 5}))
	if got := len(all(t, db, notes.Scan)); got != 2 {
		t.Errorf("read %d rows after a restart, want 2", got)
	}
}

func TestEmptyUpdateWritesNothing(t *testing.T) {
	fake := &fakeDisk{FS: vfs.Default}
	db := mustOpenWith(t, noteOptions(t.TempDir()), fake, time.Now)
	before := fake.writes.Load()
	check(t, put(t, db, notes))
	if got := fake.writes.Load(); got != before || before == 0 {
		t.Errorf("log writes went from %d to %d", before, got)
	}
}

func TestCommitsShareASyncAndShowOnlyAfterIt(t *testing.T) {
	const commits = 20
	fake, options := &fakeDisk{FS: vfs.Default}, noteOptions(t.TempDir())
	options.Sync = true
	db := mustOpenWith(t, options, fake, time.Now)
	before := fake.syncs.Load()

	fake.syncBlocker.Lock()
	var entered, finished sync.WaitGroup
	entered.Add(commits)
	for id := range commits {
		finished.Go(func() {
			err := db.Update(t.Context(), func(w table.Writer) error {
				notes.Put(w, &note{ID: id})
				entered.Done()
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	entered.Wait()
	early := len(all(t, db, notes.Scan))
	fake.syncBlocker.Unlock()
	finished.Wait()

	late, syncs := len(all(t, db, notes.Scan)), fake.syncs.Load()-before
	if early != 0 || late != commits || syncs < 1 || syncs > 3 {
		t.Errorf("saw %d rows before the sync and %d after %d syncs; want 0, and %d after 1 to 3", early, late, syncs, commits)
	}
}
