package report

import (
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// Mail is the news that dispatchers have yet to read.
type Mail struct {
	// Releases are by pool, and Notes by tenant.
	Releases map[string][]store.Release
	Notes    map[string][]*store.Note
}

// ReadMail reads every pool's inbox, since a note to a tenant that has moved may
// still be on its way. With a tenant, it keeps only that tenant's notes.
func ReadMail(r table.Reader, tenant string) (Mail, error) {
	mail := Mail{Releases: map[string][]store.Release{}, Notes: map[string][]*store.Note{}}
	pools, err := store.Pools.Scan(r, table.Range{})
	for i := 0; i < len(pools) && err == nil; i++ {
		err = mail.read(r, pools[i].Name, tenant)
	}
	return mail, err
}

// read starts where the pool's dispatcher will.
func (m Mail) read(r table.Reader, pool, tenant string) error {
	lease, err := store.Leases.Get(r, pool)
	for shard := 0; shard < store.Shards && err == nil; shard++ {
		span := table.Range{Prefix: table.Key{pool, shard}}
		if lease != nil {
			span.From = table.Key{lease.InboxFrom}
		}
		err = store.Each(r, store.Inbox, span, func(l *store.Letter) {
			m.Releases[pool] = append(m.Releases[pool], l.News.Releases...)
			for _, n := range l.News.Notes {
				if allows(tenant, n.Tenant) {
					m.Notes[n.Tenant] = append(m.Notes[n.Tenant], n)
				}
			}
		})
	}
	return err
}

// Added lists the entries that are on their way to a tenant's lines.
func (m Mail) Added(tenant string) []*store.Entry {
	var added []*store.Entry
	for _, n := range m.Notes[tenant] {
		added = append(added, n.Add...)
	}
	return added
}
