package dispatcher

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/policy"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// fewestLetters is the least that is read of each shard, when letters are large.
const fewestLetters = 4

// readInbox applies the oldest letters, in the order of their commits.
func (r *round) readInbox(snapshot table.Reader) error {
	perShard := min(r.lettersPerShard, r.most.lettersPerShard)
	ranges := make([]table.Range, store.Shards)
	for shard := range ranges {
		ranges[shard] = table.Range{Prefix: table.Key{r.name, shard}, From: table.Key{r.lease.InboxFrom}, Limit: perShard}
	}
	shards, err := store.Inbox.ScanEach(store.SkipDamaged(snapshot), ranges)
	if err != nil {
		return err
	}
	var unread bool
	r.letters, r.lease.InboxFrom, unread = oldest(shards, perShard, r.most.newsItems, snapshot.Time())
	r.more = r.more || unread
	if unread {
		// Reading no more than could be taken keeps a pile of large letters from being decoded again and again.
		r.lettersPerShard = max(min(len(r.letters), 2*perShard), fewestLetters)
	}
	if len(r.letters) == 0 {
		return nil
	}
	if err := r.readChanged(snapshot); err != nil {
		return err
	}
	var withdrawn []*store.QueueEntry
	for _, message := range r.letters {
		for _, release := range message.Delta.Releases {
			r.release(release)
		}
		for _, delta := range message.Delta.Tenants {
			if m := r.members[delta.Tenant]; m != nil {
				r.apply(m, delta)
				withdrawn = append(withdrawn, delta.Withdraw...)
			}
		}
	}
	return r.withdraw(snapshot, withdrawn)
}

// oldest merges the shards and keeps as many letters as a round can take. from
// is a time before which it leaves none.
func oldest(shards [][]*store.InboxMessage, perShard, maxItems int, readAt time.Time) (letters []*store.InboxMessage, from time.Time, more bool) {
	from = readAt
	for _, shard := range shards {
		if len(shard) == perShard {
			from, more = span.Earlier(from, shard[len(shard)-1].At), true
		}
		letters = append(letters, shard...)
	}
	// The letters of one commit share a time and a shard, and must stay in order.
	slices.SortStableFunc(letters, func(a, b *store.InboxMessage) int { return a.At.Compare(b.At) })
	items := 0
	for i, message := range letters {
		if items += message.Delta.Items(); message.At.After(from) || i > 0 && items > maxItems {
			return letters[:i], span.Earlier(from, message.At), true
		}
	}
	return letters, from, more
}

// readChanged reads the pool and the tenants that the letters say have changed,
// or that are new here. Notes about a tenant that has moved are sent after it.
func (r *round) readChanged(snapshot table.Reader) error {
	var names []string
	notes := map[string][]*store.TenantDelta{}
	poolChanged := false
	for _, message := range r.letters {
		poolChanged = poolChanged || message.Delta.PoolChanged
		for _, delta := range message.Delta.Tenants {
			if delta.Changed || r.members[delta.Tenant] == nil {
				if notes[delta.Tenant] == nil {
					names = append(names, delta.Tenant)
				}
				notes[delta.Tenant] = append(notes[delta.Tenant], delta)
			}
		}
	}
	if poolChanged {
		if err := r.readPool(snapshot); err != nil {
			return err
		}
		r.policy.SetLimits(policy.Limits(r.pool))
	}
	tenants, err := r.readTenants(snapshot, names)
	if err != nil {
		return err
	}
	var newcomers []*store.Tenant
	var keys []table.Key
	for _, tenant := range tenants {
		switch m := r.members[tenant.Name]; {
		case m != nil:
			m.tenant = tenant
			r.policy.SetQuota(m.share, policy.Quota(tenant), r.now)
		case tenant.DispatchPool != r.name:
			r.forward(tenant.DispatchPool, notes[tenant.Name]...)
		default:
			newcomers, keys = append(newcomers, tenant), append(keys, table.Key{r.name, tenant.Name})
		}
	}
	counters, err := store.Counters.GetMany(store.SkipDamaged(snapshot), keys)
	for i, c := range counters {
		if tenant := newcomers[i]; c != nil {
			r.join(tenant, c)
		} else if !tenant.Deleting {
			r.join(tenant, &store.Counter{Pool: r.name, Tenant: tenant.Name})
		}
	}
	return err
}

func (r *round) forward(pool string, notes ...*store.TenantDelta) {
	if r.forwards == nil {
		r.forwards = map[string][]*store.TenantDelta{}
	}
	r.forwards[pool] = append(r.forwards[pool], notes...)
}

func (r *round) release(release store.Release) {
	r.slots.give(release.SlotRef)
	if m := r.members[release.Tenant]; m != nil {
		r.noteHold(m, r.now)
		r.policy.Release(m.share, fair.Release{Queue: release.Queue, Tier: release.Tier, Held: release.Held, Unused: release.Unused}, r.now)
		r.touch(m)
	}
}

func (r *round) apply(m *member, delta *store.TenantDelta) {
	r.touch(m)
	for _, e := range delta.Add {
		r.add(m, e)
	}
	for lane, n := range delta.Parked {
		m.counter.Parked[lane] += n
	}
	m.counter.Backlog += delta.Backlog
	m.counter.Received += delta.Received
	m.counter.ReceivedLater += delta.ReceivedLater
	for batch, tally := range delta.Finished {
		tally.Tenant, tally.Batch = delta.Tenant, batch
		r.tallies = append(r.tallies, tally)
	}
}

// withdraw removes those of the entries that are still in their lines.
func (r *round) withdraw(snapshot table.Reader, entries []*store.QueueEntry) error {
	var unloaded []*store.QueueEntry
	var keys []table.Key
	for _, e := range entries {
		m := r.members[e.Tenant]
		switch l := m.lines[e.Queue]; {
		case !l.covers(e):
			unloaded, keys = append(unloaded, e), append(keys, store.QueueEntries.KeyOf(e))
		case l.remove(e):
			r.thinned[l] = true
			r.forget(m, e)
			r.unsettle(l)
		}
	}
	stored, err := store.QueueEntries.GetMany(store.SkipDamaged(snapshot), keys)
	for i, row := range stored {
		if e := unloaded[i]; row != nil || r.added[keyOf(e)] != nil {
			m := r.members[e.Tenant]
			m.lines[e.Queue].rest--
			r.thinned[m.lines[e.Queue]] = true
			r.forget(m, e)
			r.unsettle(m.lines[e.Queue])
		}
	}
	return err
}
