// Package embedded is the table driver that needs no install: Pebble in a
// folder, or a B-tree in memory.
//
// Updates run one at a time, which makes them serializable, but wait for the
// disk side by side, so that concurrent commits share a sync. Views run on
// snapshots and never wait for a writer.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

var (
	// errLocked is returned by Open for a folder that is already open.
	errLocked = errors.New("the data folder is in use by another process")
	// ErrDiskFull refuses a commit whole. Commits resume when there is room.
	ErrDiskFull = refuse.As(refuse.Unavailable, "the disk is nearly full")
	// errClosed is returned for a transaction that starts after Close.
	errClosed = errors.New("the embedded store is closed")
)

// Options says where and how to keep the tables.
type Options struct {
	// Dir is created if need be. If it is empty the tables are kept in memory,
	// which also works inside a testing/synctest bubble.
	Dir string
	// Sync makes commits survive a power cut. They survive the death of the
	// process either way.
	Sync    bool
	Schemas []*table.Schema
}

// DB implements [table.DB].
type DB struct {
	engine   engine
	codecs   map[*table.Schema]*codec
	timeline *timeline

	// writerLock is held by the one writer, and guards the three fields after it.
	// It is a channel so that a wait for it can be cancelled.
	writerLock chan struct{}
	batch      batch
	lastCommit *commit
	cache      *writerCache

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// commit is a batch that has been applied and may not yet be durable.
type commit struct {
	version *version
	wait    func() error
	done    chan struct{}
	err     error
}

// Open opens or creates the tables.
func Open(options Options) (*DB, error) { return open(options, vfs.Default, time.Now) }

func open(options Options, fs vfs.FS, now func() time.Time) (*DB, error) {
	db := &DB{engine: newMemory(), writerLock: make(chan struct{}, 1), cache: newWriterCache()}
	var err error
	if options.Dir != "" {
		if db.engine, err = openDisk(options, fs); err != nil {
			return nil, fmt.Errorf("open %s: %w", options.Dir, err)
		}
	}
	if db.codecs, err = loadCodecs(db.engine, options.Schemas); err == nil {
		db.timeline, err = openTimeline(db.engine, options.Dir != "", now)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", options.Dir, errors.Join(err, db.engine.close()))
	}
	return db, nil
}

// Close waits for running transactions. Closing again does nothing.
func (db *DB) Close() error {
	db.mu.Lock()
	wasClosed := db.closed
	db.closed = true
	db.mu.Unlock()
	if wasClosed {
		return nil
	}
	db.running.Wait()
	db.timeline.close()
	return db.engine.close()
}

// begin counts a transaction as running, until it calls running.Done.
func (db *DB) begin(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return errClosed
	}
	db.running.Add(1)
	return nil
}

// View implements [table.DB].
func (db *DB) View(ctx context.Context, fn func(table.Reader) error) error {
	if err := db.begin(ctx); err != nil {
		return err
	}
	defer db.running.Done()
	current, at := db.timeline.view()
	defer current.release()
	v := &view{reader: reader{ctx: ctx, db: db, source: current.snapshot.open()}, version: current, time: at}
	defer v.source.close()
	return fn(v)
}

// Update implements [table.DB]. It runs fn exactly once.
func (db *DB) Update(ctx context.Context, fn func(table.Writer) error) error {
	if err := db.begin(ctx); err != nil {
		return err
	}
	defer db.running.Done()
	own, previous, err := db.runAsWriter(ctx, fn)
	switch {
	case own != nil:
		defer close(own.done)
		if own.err = own.wait(); own.err != nil {
			own.version.release()
			return own.err
		}
		db.timeline.publish(own.version)
	case previous != nil:
		// The caller may act on what fn read, so that has to be durable too.
		if <-previous.done; err == nil {
			return previous.err
		}
	}
	return err
}

// runAsWriter runs fn with the writer's lock, and applies its writes without waiting for the disk. It
// returns that commit as own. If fn wrote nothing or failed, it returns the last commit that fn could see as
// previous.
func (db *DB) runAsWriter(ctx context.Context, fn func(table.Writer) error) (own, previous *commit, err error) {
	select {
	case db.writerLock <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	defer func() {
		db.batch.reset()
		<-db.writerLock
	}()
	if err := db.bufferWrites(ctx, fn); err != nil || len(db.batch.writes) == 0 {
		return nil, db.lastCommit, err
	}
	if err := db.engine.checkWritable(); err != nil {
		return nil, nil, err
	}
	at := db.timeline.assignCommitTime(&db.batch)
	db.batch.sort()
	wait, err := db.engine.apply(&db.batch)
	if err != nil {
		return nil, nil, err
	}
	db.cache.update(&db.batch)
	db.lastCommit = &commit{version: newVersion(at, db.engine.snapshot()), wait: wait, done: make(chan struct{})}
	return db.lastCommit, nil, nil
}

// bufferWrites runs fn and leaves its writes in the batch.
func (db *DB) bufferWrites(ctx context.Context, fn func(table.Writer) error) error {
	w := &writer{reader: reader{ctx: ctx, db: db, source: cachedSource{db.engine.latest(), db.cache}}}
	defer w.source.close()
	if err := fn(w); err != nil {
		return err
	}
	if w.err != nil {
		return w.err
	}
	return ctx.Err()
}
