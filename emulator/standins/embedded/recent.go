package embedded

import "encoding/binary"

const (
	generationBytes = 12 << 20
	// entryOverhead is about what a map spends on an entry.
	entryOverhead = 80
)

// recent caches the latest entries for the one writer, which mostly looks up
// rows that it wrote a moment ago. When the young generation fills, it becomes
// the old one.
type recent struct {
	young, old map[string]entry
	youngBytes int
	// lookedUp holds the ids of the tables that the writer reads by key. Writes
	// to the others, such as history, pass the cache by.
	lookedUp map[uint16]bool
}

func newRecent() *recent {
	return &recent{young: map[string]entry{}, old: map[string]entry{}, lookedUp: map[uint16]bool{}}
}

func (r *recent) add(e entry) {
	if r.youngBytes > generationBytes {
		clear(r.old)
		r.young, r.old, r.youngBytes = r.old, r.young, 0
	}
	r.youngBytes += len(e.key) + len(e.value) + entryOverhead
	r.young[e.key] = e
}

// follow keeps the cache true to a batch that has been applied.
func (r *recent) follow(b *batch) {
	for _, w := range b.writes {
		switch key := b.key(w); {
		case !r.lookedUp[binary.BigEndian.Uint16(key)]:
		case w.delete:
			delete(r.young, string(key))
			delete(r.old, string(key))
		default:
			r.add(b.entry(w))
		}
	}
}

// cachedSource reads through the cache.
type cachedSource struct {
	source
	cache *recent
}

func (s cachedSource) get(key []byte) (found entry, ok bool, err error) {
	if found, ok = s.cache.young[string(key)]; ok {
		return found, true, nil
	}
	if found, ok = s.cache.old[string(key)]; !ok {
		s.cache.lookedUp[binary.BigEndian.Uint16(key)] = true
		found, ok, err = s.source.get(key)
	}
	if ok {
		s.cache.add(found)
	}
	return found, ok, err
}
