package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
)

const (
	memTableBytes = 16 << 20
	// Pebble takes its memtables out of this allowance.
	cacheBytes = 80 << 20
)

// disk is the engine on Pebble.
type disk struct {
	db     *pebble.DB
	lock   *flock.Flock
	health *diskHealth
}

func openDisk(options Options, fs vfs.FS) (*disk, error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	// Pebble's own lock fails with errors that cannot be told from others.
	lock := flock.New(filepath.Join(options.Dir, "OWNER"))
	switch held, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !held:
		return nil, errLocked
	}
	d := &disk{lock: lock, health: newDiskHealth(fs, options.Dir)}
	if !options.Sync {
		fs = unsyncedLogFS{fs}
	}
	err := d.health.recoverPanic(func() (err error) {
		d.db, err = pebble.Open(options.Dir, pebbleOptions(fs, d.health))
		return err
	})
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return d, nil
}

func pebbleOptions(fs vfs.FS, h *diskHealth) *pebble.Options {
	options := &pebble.Options{
		FS:            fs,
		Logger:        h,
		EventListener: &pebble.EventListener{BackgroundError: h.backgroundError},
		// Later formats record what the log has synced, which unsyncedLogFS would falsify.
		FormatMajorVersion:          pebble.FormatFlushableIngestExcises,
		CacheSize:                   cacheBytes,
		MemTableSize:                memTableBytes,
		MemTableStopWritesThreshold: 3,
		WALBytesPerSync:             1 << 20,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       48,
	}
	// Pebble compacts what is read often, so polling would keep compactions going for ever.
	options.Experimental.ReadSamplingMultiplier = -1
	for i := range options.Levels {
		options.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	}
	return options
}

func (d *disk) latest() source       { return &diskSource{reader: d.db} }
func (d *disk) snapshot() snapshot   { return diskSnapshot{d.db.NewSnapshot()} }
func (d *disk) checkWritable() error { return d.health.checkWritable() }

func (d *disk) apply(b *batch) (func() error, error) {
	out := d.db.NewBatch()
	for _, w := range b.writes {
		var err error
		if w.delete {
			err = out.Delete(b.key(w), nil)
		} else {
			err = out.Set(b.key(w), b.value(w), nil)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := d.health.recoverPanic(func() error { return d.db.ApplyNoSyncWait(out, pebble.Sync) }); err != nil {
		return nil, err
	}
	return func() error {
		if err := out.SyncWait(); err != nil {
			return d.health.fail(err)
		}
		return out.Close()
	}, nil
}

func (d *disk) close() error {
	if d.health.panicked.Load() {
		return fmt.Errorf("the folder stays locked until this process ends: %w", d.health.checkWritable())
	}
	return errors.Join(d.health.recoverPanic(d.db.Close), d.lock.Unlock())
}

type diskSnapshot struct{ snapshot *pebble.Snapshot }

func (s diskSnapshot) open() source { return &diskSource{reader: s.snapshot} }
func (s diskSnapshot) release()     { _ = s.snapshot.Close() } // it has no way to fail

// diskSource shares one iterator among the scans of a transaction.
type diskSource struct {
	reader pebble.Reader
	iter   *pebble.Iterator
}

func (s *diskSource) get(key []byte) (entry, bool, error) {
	value, closer, err := s.reader.Get(key)
	if err != nil {
		if errors.Is(err, pebble.ErrNotFound) {
			err = nil
		}
		return entry{}, false, err
	}
	found := copyEntry(key, value)
	return found, true, closer.Close()
}

func (s *diskSource) scan(lower, upper []byte, visit func(entry) bool) error {
	if s.iter == nil {
		iter, err := s.reader.NewIter(nil)
		if err != nil {
			return err
		}
		s.iter = iter
	}
	s.iter.SetBounds(lower, upper)
	for ok := s.iter.SeekGE(lower); ok; ok = s.iter.Next() {
		value, err := s.iter.ValueAndErr()
		if err != nil || !visit(copyEntry(s.iter.Key(), value)) {
			return err
		}
	}
	return s.iter.Error()
}

func (s *diskSource) close() {
	if s.iter != nil {
		_ = s.iter.Close() // it only repeats the error of the last scan
	}
}

func copyEntry(key, value []byte) entry {
	both := string(key) + string(value)
	return entry{key: both[:len(key)], value: both[len(key):]}
}

// unsyncedLogFS skips the syncs of the write-ahead log. A commit still waits until
// the operating system has its bytes, which Pebble's own NoSync does not, so
// it survives the death of the process. All other files sync as usual, so a
// power cut loses only the latest commits.
type unsyncedLogFS struct{ vfs.FS }

func (fs unsyncedLogFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	return unsyncedIfLog(name, file), err
}

func (fs unsyncedLogFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(old, name, category)
	return unsyncedIfLog(name, file), err
}

func unsyncedIfLog(name string, file vfs.File) vfs.File {
	if file == nil || !strings.HasSuffix(name, ".log") {
		return file
	}
	return unsyncedLog{file}
}

type unsyncedLog struct{ vfs.File }

func (unsyncedLog) Sync() error     { return nil }
func (unsyncedLog) SyncData() error { return nil }

// Close does sync, since recovery accepts a torn end only in the last log.
func (f unsyncedLog) Close() error { return errors.Join(f.File.SyncData(), f.File.Close()) }
