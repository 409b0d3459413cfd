package report

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Mail is the news that dispatchers have yet to read.
type Mail struct {
	// Releases are by pool, and Notes by tenant.
	Releases map[string][]store.Release
	Notes    map[string][]*store.TenantDelta
}

const (
	// lettersPerRead is small, since a letter may hold 200 entries.
	lettersPerRead = 8
	// letterCost is what a letter counts for beside its items. It bounds the
	// reads of an inbox of small letters.
	letterCost = 4
	// entryBytes is about what an entry takes in memory.
	entryBytes = 300
)

// ReadMail reads the inboxes of pools. With a tenant, it keeps only that
// tenant's notes. Past limit items of news it returns store.ErrTooManyRows.
func ReadMail(r table.Reader, pools []string, tenant string, limit int) (*Mail, error) {
	m := &Mail{Releases: map[string][]store.Release{}, Notes: map[string][]*store.TenantDelta{}}
	keys := make([]table.Key, len(pools))
	for i, pool := range pools {
		keys[i] = table.Key{pool}
	}
	leases, err := store.Leases.GetMany(r, keys)
	if err != nil {
		return nil, err
	}
	var unread []table.Range
	for i, lease := range leases {
		for shard := range store.Shards {
			from := cmp.Or(lease, &store.Lease{}).InboxFrom // where the pool's dispatcher will start
			unread = append(unread, table.Range{Prefix: table.Key{pools[i], shard}, From: table.Key{from}, Limit: lettersPerRead})
		}
	}
	for len(unread) > 0 {
		spans := unread[:min(store.Shards, len(unread))]
		shards, err := store.Inbox.ScanEach(r, spans)
		if err != nil {
			return nil, err
		}
		unread = unread[len(spans):]
		items := 0
		for i, letters := range shards {
			for _, l := range letters {
				m.add(l, tenant)
				items += letterCost + l.Delta.Items()
			}
			if span := spans[i]; len(letters) == span.Limit {
				span = span.ResumeAfter(store.Inbox.KeyOf(letters[span.Limit-1]))
				unread = append(unread, span)
			}
		}
		if limit -= items; limit < 0 {
			return nil, store.ErrTooManyRows
		}
		if err := budget.Charge(r.Context(), items*entryBytes); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Mail) add(l *store.InboxMessage, tenant string) {
	m.Releases[l.Pool] = append(m.Releases[l.Pool], l.Delta.Releases...)
	for _, n := range l.Delta.Tenants {
		if allows(tenant, n.Tenant) {
			m.Notes[n.Tenant] = append(m.Notes[n.Tenant], n)
		}
	}
}

// Added lists the entries that are on their way to a tenant's lines.
func (m *Mail) Added(tenant string) []*store.QueueEntry {
	var added []*store.QueueEntry
	for _, n := range m.Notes[tenant] {
		added = append(added, n.Add...)
	}
	return added
}
