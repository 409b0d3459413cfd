package embedded

import (
	"strings"

	"github.com/tidwall/btree"
)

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
func (memory) admit() error         { return nil }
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
