package store

import (
	"errors"
	"log/slog"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Readable wraps a read of many rows. It reports those that cannot be decoded
// and passes on the rest, so that one damaged row never stalls a pool.
func Readable[T any](rows T, err error) (T, error) {
	if damaged, ok := errors.AsType[*table.DecodeError](err); ok {
		slog.Error("unreadable rows", "table", damaged.Table, "keys", damaged.Keys, "error", err)
		return rows, nil
	}
	return rows, err
}
