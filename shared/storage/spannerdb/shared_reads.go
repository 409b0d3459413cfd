package spannerdb

import (
	"cmp"
	"slices"

	"cloud.google.com/go/spanner"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// One read of Spanner can take many ranges, but has only one limit for them all. So ranges share a read
// in the hope that they are short, as most tenants' queues and most gates are. If they turn out to hold
// more rows than their limits add up to, each is read again alone.

// RangesPerRead is how many ranges may share a read.
const RangesPerRead = 64

// SharesReads reports whether the ranges of a scan share reads. They do if they are too many to be read
// side by side, and each has a limit.
func SharesReads(ranges []table.Range) bool {
	return len(ranges) > ParallelReads && !slices.ContainsFunc(ranges, func(r table.Range) bool { return r.Limit == 0 })
}

// scanShared reads ranges in one call. It leaves results alone if they hold too many rows, or a damaged one.
func (r *reader) scanShared(schema *table.Schema, ranges []table.Range, results []scanResult) error {
	sets, spans, limit := make([]spanner.KeySet, len(ranges)), make([]keySpan, len(ranges)), 1
	for i, rowRange := range ranges {
		var err error
		if spans[i], err = spanOf(schema.Key(), rowRange); err != nil {
			return err
		}
		sets[i], limit = spans[i].keyRange(), limit+rowRange.Limit
	}
	found, seen, damaged := make([][]table.Row, len(ranges)), 0, false
	err := r.read(schema, spanner.KeySets(sets...), spanner.ReadOptions{Limit: limit}, func(stored *spanner.Row) {
		row, err := decodeRow(schema, stored)
		key, _ := table.RowWrite{Schema: schema, Row: row}.AppendKey(nil) // a key that decoded is well formed
		if seen, damaged = seen+1, damaged || err != nil; damaged {
			return
		}
		for i, span := range spans {
			if len(found[i]) < ranges[i].Limit && span.holds(key) {
				if row == nil { // ranges that overlap get a copy each
					row, _ = decodeRow(schema, stored)
				}
				found[i], row = append(found[i], row), nil
			}
		}
	})
	if err == nil && seen < limit && !damaged {
		for i, rows := range found {
			results[i] = scanResult{rows: rows, done: true}
		}
	}
	return err
}

// keySpan is the two ends of a range. Either may be shorter than a key.
type keySpan struct {
	columns                    []table.Column
	start, end                 []table.KeyPart
	includesStart, includesEnd bool
}

func spanOf(columns []table.Column, rowRange table.Range) (keySpan, error) {
	start, end, err := rowRange.Bounds()
	first, startErr := table.AppendKeyParts(nil, columns, start.Key)
	last, endErr := table.AppendKeyParts(nil, columns, end.Key)
	return keySpan{columns, first, last, start.Inclusive, end.Inclusive}, cmp.Or(err, startErr, endErr)
}

func (s keySpan) keyRange() spanner.KeyRange {
	kind := spanner.OpenOpen
	switch {
	case s.includesStart && s.includesEnd:
		kind = spanner.ClosedClosed
	case s.includesStart:
		kind = spanner.ClosedOpen
	case s.includesEnd:
		kind = spanner.OpenClosed
	}
	return spanner.KeyRange{Start: spannerKey(s.columns, s.start), End: spannerKey(s.columns, s.end), Kind: kind}
}

func (s keySpan) holds(key []table.KeyPart) bool {
	if order := s.compare(key, s.start); order < 0 || order == 0 && !s.includesStart {
		return false
	}
	order := s.compare(key, s.end)
	return order < 0 || order == 0 && s.includesEnd
}

// compare orders a key against one end, by as many columns as that has.
func (s keySpan) compare(key, end []table.KeyPart) int {
	for i, part := range end {
		order := cmp.Or(cmp.Compare(key[i].String, table.ValidUTF8(part.String)), cmp.Compare(key[i].Int, part.Int), key[i].Time.Compare(part.Time))
		if s.columns[i].Desc {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
