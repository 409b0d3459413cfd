package store

import (
	"maps"
	"slices"
)

// MaxLetterItems bounds the Items of one letter, so that a round can always take it.
const MaxLetterItems = 200

// changedItems is what a changed tenant counts for. Its dispatcher reads its
// row, and may hand it over to another pool.
const changedItems = 2

// Items measures the work that news makes for a dispatcher. Each item costs it
// at most two rows.
func (n *News) Items() int {
	items := len(n.Releases)
	for _, note := range n.Notes {
		items += note.items()
	}
	return items
}

func (n *Note) items() int {
	items := 1 + len(n.Add) + len(n.Withdraw) + len(n.Finished)
	if n.Changed {
		items += changedItems
	}
	return items
}

// Split divides news into parts of at most MaxLetterItems, to be read in order.
func (n *News) Split() []News {
	parts, items := []News{{PoolChanged: n.PoolChanged}}, 0
	withRoomFor := func(more int) *News {
		if items += more; items > MaxLetterItems {
			parts, items = append(parts, News{}), more
		}
		return &parts[len(parts)-1]
	}
	for releases := range slices.Chunk(n.Releases, MaxLetterItems) {
		withRoomFor(len(releases)).Releases = releases
	}
	for _, note := range n.Notes {
		for _, piece := range note.split() {
			part := withRoomFor(piece.items())
			part.Notes = append(part.Notes, piece)
		}
	}
	return parts
}

// split puts additions before withdrawals, which may name them. The counts come
// last, so that work is never missing from both them and the lines.
func (n *Note) split() []*Note {
	if n.items() <= MaxLetterItems {
		return []*Note{n}
	}
	const most = MaxLetterItems - 1
	var pieces []*Note
	for entries := range slices.Chunk(n.Add, most) {
		pieces = append(pieces, &Note{Tenant: n.Tenant, Add: entries})
	}
	for entries := range slices.Chunk(n.Withdraw, most) {
		pieces = append(pieces, &Note{Tenant: n.Tenant, Withdraw: entries})
	}
	for batches := range slices.Chunk(slices.Collect(maps.Keys(n.Finished)), most) {
		piece := &Note{Tenant: n.Tenant, Finished: make(map[string]*Tally, len(batches))}
		for _, batch := range batches {
			piece.Finished[batch] = n.Finished[batch]
		}
		pieces = append(pieces, piece)
	}
	counts := *n
	counts.Add, counts.Withdraw, counts.Finished = nil, nil, nil
	return append(pieces, &counts)
}
