package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

type name string

func (n name) key() table.Key { return table.Key{string(n)} }

// owned is something that a tenant has named.
type owned struct{ tenant, name string }

func (o owned) key() table.Key { return table.Key{o.tenant, o.name} }

type scheduleVersionKey struct {
	owned
	generation int64
}

func (k scheduleVersionKey) key() table.Key { return table.Key{k.tenant, k.name, k.generation} }

// rows is a transaction's view of one table: what it has read, as it has since
// changed it.
type rows[K comparable, R any] struct {
	w          table.Writer
	table      *table.Table[R]
	key        func(K) table.Key
	known      map[K]*R
	unreadable map[K]bool
}

func newRows[K comparable, R any](w table.Writer, t *table.Table[R], key func(K) table.Key) rows[K, R] {
	return rows[K, R]{w: w, table: t, key: key}
}

// load reads, in one round trip, those of ids that are not yet known.
func (r *rows[K, R]) load(ids ...K) error {
	var fresh []K
	var keys []table.Key
	for _, id := range ids {
		if _, ok := r.known[id]; !ok {
			r.remember(id, nil)
			fresh, keys = append(fresh, id), append(keys, r.key(id))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	found, damaged, err := store.GetManyOrDamaged(r.w, r.table, keys)
	if err != nil {
		return err
	}
	for i, row := range found {
		r.known[fresh[i]] = row
		if row == nil && damaged {
			// Absent or damaged? The two lead to different ends.
			if _, err := r.table.Get(r.w, keys[i]...); err != nil {
				if r.unreadable == nil {
					r.unreadable = map[K]bool{}
				}
				r.unreadable[fresh[i]] = true
			}
		}
	}
	return nil
}

func (r *rows[K, R]) get(id K) (*R, error) {
	err := r.load(id)
	return r.known[id], err
}

func (r *rows[K, R]) remember(id K, row *R) {
	if r.known == nil {
		r.known = map[K]*R{}
	}
	r.known[id] = row
}

func (r *rows[K, R]) put(id K, row *R) {
	if r.known[id] != nil {
		r.table.Replace(r.w, row)
	} else {
		r.table.Put(r.w, row)
	}
	r.remember(id, row)
}

func (r *rows[K, R]) delete(id K) {
	r.table.Delete(r.w, r.key(id)...)
	r.remember(id, nil)
}
