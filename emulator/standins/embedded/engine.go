package embedded

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// entry is a stored key and value. Decoded rows share its memory.
type entry struct{ key, value string }

// engine is an ordered map of bytes, on disk or in memory.
type engine interface {
	// latest reads everything applied so far. It is for the one writer.
	latest() source
	// snapshot freezes everything applied so far.
	snapshot() snapshot
	// checkWritable returns an error if a write would not be safe now.
	checkWritable() error
	// apply makes the batch visible at once. It is durable, with all batches
	// before it, when wait returns. The batch may be reused in between.
	apply(b *batch) (wait func() error, err error)
	close() error
}

// source serves the reads of one transaction.
type source interface {
	get(key []byte) (found entry, ok bool, err error)
	// scan visits [lower, upper) in order until visit returns false.
	scan(lower, upper []byte, visit func(entry) bool) error
	close()
}

type snapshot interface {
	open() source
	release()
}

// batch holds encoded writes back to back in one buffer.
type batch struct {
	data   []byte
	writes []write
	// commitTimes are the places in data where the commit timestamp is still to be written.
	commitTimes []commitTimePlace
}

// write locates a key, and the value that follows it, in a batch.
type write struct {
	start, split, end int
	delete            bool
}

type commitTimePlace struct {
	at   int
	desc bool
}

func (b *batch) key(w write) []byte   { return b.data[w.start:w.split] }
func (b *batch) value(w write) []byte { return b.data[w.split:w.end] }

func (b *batch) entry(w write) entry {
	both := string(b.data[w.start:w.end])
	return entry{key: both[:w.split-w.start], value: both[w.split-w.start:]}
}

func (b *batch) set(key string, value []byte) {
	start := len(b.data)
	b.data = append(append(b.data, key...), value...)
	b.writes = append(b.writes, write{start: start, split: start + len(key), end: len(b.data)})
}

// sort puts the writes in key order, in which they are quicker to apply, and
// keeps only the last write of each key.
func (b *batch) sort() {
	slices.SortFunc(b.writes, func(x, y write) int {
		return cmp.Or(bytes.Compare(b.key(x), b.key(y)), y.start-x.start)
	})
	b.writes = slices.CompactFunc(b.writes, func(x, y write) bool { return bytes.Equal(b.key(x), b.key(y)) })
}

func (b *batch) reset() {
	const keepBytes = 4 << 20
	if cap(b.data) > keepBytes {
		*b = batch{}
	}
	b.data, b.writes, b.commitTimes = b.data[:0], b.writes[:0], b.commitTimes[:0]
}

func applyAndWait(e engine, b *batch) error {
	if err := e.checkWritable(); err != nil {
		return err
	}
	wait, err := e.apply(b)
	if err != nil {
		return err
	}
	return wait()
}

// memory is a copy-on-write B-tree. It starts no goroutines or timers, so it
// costs nothing to idle in virtual time.
type memory struct{ tree *btree.BTreeG[entry] }

func newMemory() memory {
	// Every commit copies the nodes that it touches, so they are kept small.
	options := btree.Options{Degree: 8, NoLocks: true}
	return memory{btree.NewBTreeGOptions(func(a, b entry) bool { return strings.Compare(a.key, b.key) < 0 }, options)}
}

func (m memory) latest() source     { return memoryView(m) }
func (m memory) snapshot() snapshot { return memoryView{m.tree.Copy()} }
func (memory) checkWritable() error { return nil }
func (memory) close() error         { return nil }

func (m memory) apply(b *batch) (func() error, error) {
	for _, w := range b.writes {
		if w.delete {
			m.tree.Delete(b.entry(w))
		} else {
			m.tree.Set(b.entry(w))
		}
	}
	return func() error { return nil }, nil
}

type memoryView struct{ tree *btree.BTreeG[entry] }

func (v memoryView) open() source { return v }
func (memoryView) release()       {}
func (memoryView) close()         {}

func (v memoryView) get(key []byte) (entry, bool, error) {
	found, ok := v.tree.Get(entry{key: string(key)})
	return found, ok, nil
}

func (v memoryView) scan(lower, upper []byte, visit func(entry) bool) error {
	v.tree.Ascend(entry{key: string(lower)}, func(e entry) bool {
		return e.key < string(upper) && visit(e)
	})
	return nil
}
