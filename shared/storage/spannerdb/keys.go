package spannerdb

import (
	"strconv"

	"cloud.google.com/go/spanner"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func spannerKey(columns []table.Column, parts []table.KeyPart) spanner.Key {
	key := make(spanner.Key, len(parts))
	for i, part := range parts {
		switch columns[i].Kind {
		case table.String:
			// Looking up a string that no key can hold finds nothing, not an error.
			key[i] = table.ValidUTF8(part.String)
		case table.Time:
			key[i] = part.Time
		default:
			key[i] = part.Int
		}
	}
	return key
}

// identity is equal for equal keys, whatever their Go types and time zones.
func identity(parts []table.KeyPart) string {
	var id []byte
	for _, part := range parts {
		for _, n := range [...]int64{part.Int, part.Time.Unix(), int64(part.Time.Nanosecond()), int64(len(part.String))} {
			id = append(strconv.AppendInt(id, n, 36), ' ')
		}
		id = append(id, part.String...)
	}
	return string(id)
}

func keyRange(columns []table.Column, span table.Range) (spanner.KeyRange, error) {
	start, end, err := span.Bounds()
	if err != nil {
		return spanner.KeyRange{}, err
	}
	first, err := table.AppendKeyParts(nil, columns, start.Key)
	if err != nil {
		return spanner.KeyRange{}, err
	}
	last, err := table.AppendKeyParts(nil, columns, end.Key)
	kind := spanner.OpenOpen
	switch {
	case start.Inclusive && end.Inclusive:
		kind = spanner.ClosedClosed
	case start.Inclusive:
		kind = spanner.ClosedOpen
	case end.Inclusive:
		kind = spanner.OpenClosed
	}
	return spanner.KeyRange{Start: spannerKey(columns, first), End: spannerKey(columns, last), Kind: kind}, err
}
