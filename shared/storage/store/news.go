package store

import (
	"maps"
	"slices"
)

// MaxMessageItems bounds the Items of one letter, so that a round can always take it.
const MaxMessageItems = 200

// changedItems is what a changed tenant counts for. Its dispatcher reads its
// row, and may hand it over to another pool.
const changedItems = 2

// Items measures the work that news makes for a dispatcher. Each item costs it
// at most two rows.
func (n *PoolDelta) Items() int {
	items := len(n.Releases)
	for _, delta := range n.Tenants {
		items += delta.items()
	}
	return items
}

func (n *TenantDelta) items() int {
	items := 1 + len(n.Add) + len(n.Withdraw) + len(n.Finished)
	if n.Changed {
		items += changedItems
	}
	return items
}

// Split divides news into parts of at most MaxLetterItems, to be read in order.
func (n *PoolDelta) Split() []PoolDelta {
	parts, items := []PoolDelta{{PoolChanged: n.PoolChanged}}, 0
	withRoomFor := func(more int) *PoolDelta {
		if items += more; items > MaxMessageItems {
			parts, items = append(parts, PoolDelta{}), more
		}
		return &parts[len(parts)-1]
	}
	for releases := range slices.Chunk(n.Releases, MaxMessageItems) {
		withRoomFor(len(releases)).Releases = releases
	}
	for _, delta := range n.Tenants {
		for _, piece := range delta.split() {
			part := withRoomFor(piece.items())
			part.Tenants = append(part.Tenants, piece)
		}
	}
	return parts
}

// split puts additions before withdrawals, which may name them. The counts come
// last, so that work is never missing from both them and the lines.
func (n *TenantDelta) split() []*TenantDelta {
	if n.items() <= MaxMessageItems {
		return []*TenantDelta{n}
	}
	const most = MaxMessageItems - 1
	var pieces []*TenantDelta
	for entries := range slices.Chunk(n.Add, most) {
		pieces = append(pieces, &TenantDelta{Tenant: n.Tenant, Add: entries})
	}
	for entries := range slices.Chunk(n.Withdraw, most) {
		pieces = append(pieces, &TenantDelta{Tenant: n.Tenant, Withdraw: entries})
	}
	for batches := range slices.Chunk(slices.Collect(maps.Keys(n.Finished)), most) {
		piece := &TenantDelta{Tenant: n.Tenant, Finished: make(map[string]*BatchCount, len(batches))}
		for _, batch := range batches {
			piece.Finished[batch] = n.Finished[batch]
		}
		pieces = append(pieces, piece)
	}
	counts := *n
	counts.Add, counts.Withdraw, counts.Finished = nil, nil, nil
	return append(pieces, &counts)
}
