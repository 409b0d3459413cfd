package embedded

import "encoding/binary"

const (
	generationBytes = 12 << 20
	// entryOverhead is about what a map spends on an entry.
	entryOverhead = 80
)

// writerCache holds the latest entries for the one writer, which mostly looks up rows that it wrote a moment
// ago. When the young map is full, it replaces the old one, whose entries are dropped.
type writerCache struct {
	young, old map[string]entry
	youngBytes int
	// readByKey holds the ids of the tables that the writer has read by key. Writes to the others, such as
	// history, are not cached.
	readByKey map[uint16]bool
}

func newWriterCache() *writerCache {
	return &writerCache{young: map[string]entry{}, old: map[string]entry{}, readByKey: map[uint16]bool{}}
}

func (r *writerCache) add(e entry) {
	if r.youngBytes > generationBytes {
		clear(r.old)
		r.young, r.old, r.youngBytes = r.old, r.young, 0
	}
	r.youngBytes += len(e.key) + len(e.value) + entryOverhead
	r.young[e.key] = e
}

// update brings the cache up to date with a batch that has been applied.
func (r *writerCache) update(b *batch) {
	for _, w := range b.writes {
		switch key := b.key(w); {
		case !r.readByKey[binary.BigEndian.Uint16(key)]:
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
	cache *writerCache
}

func (s cachedSource) get(key []byte) (found entry, ok bool, err error) {
	if found, ok = s.cache.young[string(key)]; ok {
		return found, true, nil
	}
	if found, ok = s.cache.old[string(key)]; !ok {
		s.cache.readByKey[binary.BigEndian.Uint16(key)] = true
		found, ok, err = s.source.get(key)
	}
	if ok {
		s.cache.add(found)
	}
	return found, ok, err
}
