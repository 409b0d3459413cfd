package embedded

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// lazyLogFS skips the syncs of the write-ahead log. A commit still waits until
// the operating system has its bytes, which Pebble's own NoSync does not, so
// it survives the death of the process. All other files sync as usual, so a
// power cut loses only the latest commits.
type lazyLogFS struct{ vfs.FS }

func (fs lazyLogFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	return lazyIfLog(name, file), err
}

func (fs lazyLogFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(old, name, category)
	return lazyIfLog(name, file), err
}

func lazyIfLog(name string, file vfs.File) vfs.File {
	if file == nil || !strings.HasSuffix(name, ".log") {
		return file
	}
	return lazyLog{file}
}

type lazyLog struct{ vfs.File }

func (lazyLog) Sync() error     { return nil }
func (lazyLog) SyncData() error { return nil }

// Close does sync, since recovery accepts a torn end only in the last log.
func (f lazyLog) Close() error { return errors.Join(f.File.SyncData(), f.File.Close()) }
