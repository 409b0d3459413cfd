package paging

import "github.com/fairlane-scheduler/fairlane/shared/storage/table"

// MaxRowsScanned is the number of rows after which a filtered page reads no more.
const MaxRowsScanned = 20_000

// NextReadSize is how many rows a filtered page reads next. It starts at one more
// than the page holds, and doubles while few rows match: 101, 101, 202, 404, 808, 1000.
func NextReadSize(limit, scanned int) int { return max(limit+1, min(scanned, MaxLimit)) }

// Filter returns up to limit rows of a range that keep accepts. If more may
// follow, resumeAfter is the last row that it dealt with, whether kept or not.
func Filter[R any](r table.Reader, t *table.Table[R], keys table.Range, limit int, keep func(*R) bool) (kept []*R, resumeAfter *R, err error) {
	for scanned := 0; scanned < MaxRowsScanned && len(kept) < limit; scanned += keys.Limit {
		keys.Limit = NextReadSize(limit, scanned)
		rows, err := t.Scan(r, keys)
		if err != nil {
			return nil, nil, err
		}
		for _, row := range rows {
			if keep(row) {
				if len(kept) == limit {
					return kept, resumeAfter, nil
				}
				kept = append(kept, row)
			}
			resumeAfter = row
		}
		if len(rows) < keys.Limit {
			return kept, nil, nil
		}
		keys = keys.ResumeAfter(t.KeyOf(resumeAfter))
	}
	return kept, resumeAfter, nil
}
