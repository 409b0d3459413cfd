package table

import (
	"context"
	"sync/atomic"
)

// Counts is the work that a [CountingDB] has seen. If an Update's function runs several times, its reads
// count each time, and its writes only when they are committed.
type Counts struct {
	// Commits leaves out updates that wrote nothing.
	Commits int64
	// Reads counts lookups of any number of keys, and ranges.
	Reads       int64
	RowsRead    int64
	RowsWritten int64
	Mutations   int64
}

// CountingDB is a DB that counts the work it passes on, for tests of what an operation costs.
type CountingDB struct {
	DB
	commits, reads, rowsRead, rowsWritten, mutations atomic.Int64
}

// NewCountingDB wraps db.
func NewCountingDB(db DB) *CountingDB { return &CountingDB{DB: db} }

// Counts returns the totals so far.
func (c *CountingDB) Counts() Counts {
	return Counts{
		Commits:     c.commits.Load(),
		Reads:       c.reads.Load(),
		RowsRead:    c.rowsRead.Load(),
		RowsWritten: c.rowsWritten.Load(),
		Mutations:   c.mutations.Load(),
	}
}

// View implements [DB].
func (c *CountingDB) View(ctx context.Context, fn func(Reader) error) error {
	return c.DB.View(ctx, func(r Reader) error { return fn(countingReader{r, c}) })
}

// Update implements [DB].
func (c *CountingDB) Update(ctx context.Context, fn func(Writer) error) error {
	var last countingWriter
	err := c.DB.Update(ctx, func(w Writer) error {
		last = countingWriter{countingReader: countingReader{w, c}, writer: w}
		return fn(&last)
	})
	if err == nil && last.rows > 0 {
		c.commits.Add(1)
		c.rowsWritten.Add(last.rows)
		c.mutations.Add(last.mutations)
	}
	return err
}

type countingReader struct {
	Reader
	db *CountingDB
}

func (r countingReader) count(reads, rows int) {
	r.db.reads.Add(int64(reads))
	r.db.rowsRead.Add(int64(rows))
}

func (r countingReader) ReadRows(s *Schema, keys []Key) ([]Row, error) {
	rows, err := r.Reader.ReadRows(s, keys)
	found := 0
	for _, row := range rows {
		if row != nil {
			found++
		}
	}
	r.count(1, found)
	return rows, err
}

func (r countingReader) ReadRanges(s *Schema, ranges []Range) ([][]Row, error) {
	each, err := r.Reader.ReadRanges(s, ranges)
	found := 0
	for _, rows := range each {
		found += len(rows)
	}
	r.count(len(ranges), found)
	return each, err
}

func (r countingReader) ReadIndex(index *IndexSchema, keys Range) ([]Key, error) {
	found, err := r.Reader.ReadIndex(index, keys)
	r.count(1, len(found))
	return found, err
}

type countingWriter struct {
	countingReader
	writer          Writer
	rows, mutations int64
}

func (w *countingWriter) Write(write RowWrite) {
	w.rows++
	w.mutations += int64(write.Mutations())
	w.writer.Write(write)
}
