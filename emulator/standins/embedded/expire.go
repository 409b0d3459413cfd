package embedded

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	unknownExpiry = math.MinInt64
	// The rows that one snapshot examines, and that one commit deletes.
	expireScanRows   = 4096
	expireCommitRows = 256
)

// Expire deletes the rows whose "expires" column is before now. It scans in
// snapshots and deletes in small commits, so writers barely wait. It reads the
// whole of a table on the first call, and later only if a row there has expired.
func (db *DB) Expire(ctx context.Context, now time.Time) error {
	for _, c := range db.codecs {
		if c.expiry == nil || now.Unix() < c.noExpiryBefore.Load() {
			continue
		}
		if err := db.expireTable(ctx, c, now); err != nil {
			c.noExpiryBefore.Store(unknownExpiry)
			return fmt.Errorf("expire rows of %s: %w", c.schema.Name, err)
		}
	}
	return nil
}

func (db *DB) expireTable(ctx context.Context, c *codec, now time.Time) error {
	// Writes after this Update record their own expiry, and the scan sees all earlier ones.
	err := db.Update(ctx, func(table.Writer) error {
		c.noExpiryBefore.Store(math.MaxInt64)
		return nil
	})
	if err != nil {
		return err
	}
	next, end, err := c.primary.bounds(table.Range{})
	for err == nil && next != nil {
		var keys []string
		if keys, next, err = db.findExpired(ctx, c, now, next, end); len(keys) > 0 && err == nil {
			err = db.deleteExpired(ctx, c, now, keys)
		}
	}
	return err
}

// findExpired examines some rows, and returns the key to go on from, if any.
func (db *DB) findExpired(ctx context.Context, c *codec, now time.Time, start, end []byte) (keys []string, next []byte, err error) {
	err = db.View(ctx, func(r table.Reader) error {
		examined := 0
		return r.(*view).source.scan(start, end, func(e entry) bool {
			if examined++; examined > expireScanRows || len(keys) == expireCommitRows {
				next = []byte(e.key)
				return false
			}
			if c.expired(e, now) != nil {
				keys = append(keys, e.key)
			}
			return true
		})
	})
	return keys, next, err
}

// deleteExpired reads the rows again, since one may have been given more time.
func (db *DB) deleteExpired(ctx context.Context, c *codec, now time.Time, keys []string) error {
	return db.Update(ctx, func(w table.Writer) error {
		for _, key := range keys {
			found, ok, err := w.(*writer).source.get([]byte(key))
			if err != nil {
				return err
			}
			if !ok {
				continue
			}
			if row := c.expired(found, now); row != nil {
				w.Write(table.RowWrite{Op: table.OpDelete, Schema: c.schema, Row: row})
			}
		}
		return nil
	})
}

// expired returns the entry's row if it has expired. Otherwise it records when the row will.
func (c *codec) expired(e entry, now time.Time) table.Row {
	row, err := c.decode(e, false)
	if err != nil {
		return nil
	}
	if at := c.expiryOf(row); !at.IsZero() && at.Before(now) {
		return row
	}
	c.recordExpiry(row)
	return nil
}

func (c *codec) expiryOf(row table.Row) time.Time {
	if c.expiry == nil {
		return time.Time{}
	}
	return *(*time.Time)(c.expiry.Pointer(row))
}

func (c *codec) recordExpiry(row table.Row) {
	for at := c.expiryOf(row); !at.IsZero(); {
		known := c.noExpiryBefore.Load()
		if known <= at.Unix() || c.noExpiryBefore.CompareAndSwap(known, at.Unix()) {
			return
		}
	}
}
