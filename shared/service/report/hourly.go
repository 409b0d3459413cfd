package report

import (
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// maxReportRows covers a day of 10,000 busy tenants' usage, a week of a pool's
// lateness, or a month of a tenant's. Only tests change it.
var maxReportRows = 300_000

// One read takes the first rows of many hours. For a quiet pool or tenant, those are all the rows.
// After busy hours, a read divides the same number of rows among fewer hours.
const hoursPerRead, firstRowsOfHour = 24, 250

// eachHour reads a table whose key is a scope and then a time. It visits the hours that a window touches,
// newest first, and stops before an hour that would take it past maxReportRows. visit gets the hour's rows
// in key order, and returns how many to count. The result is the part of the window that was covered.
func eachHour[R any](r table.Reader, t *table.Table[R], scope string, w Window,
	visit func(hour time.Time, rows []*R) (int, error),
) (Window, error) {
	covered, left := Window{w.To, w.To}, maxReportRows
	rowsPerRead := min(int(w.To.Sub(w.From)/time.Hour)+2, hoursPerRead) * firstRowsOfHour
	if err := charge(r, rowsPerRead, summaryRowBytes); err != nil {
		return covered, err
	}
	for busiest := 0; covered.From.After(w.From); {
		rowsPerHour := min(max(busiest+busiest/4, firstRowsOfHour), rowsPerRead)
		var hours []Window
		var ranges []table.Range
		for to := covered.From; to.After(w.From) && len(hours) < rowsPerRead/rowsPerHour; {
			from := span.Later(to.Add(-1).Truncate(time.Hour), w.From)
			hours = append(hours, Window{from, to})
			ranges = append(ranges, table.Range{Prefix: table.Key{scope}, From: table.Key{from}, Before: table.Key{to}, Limit: rowsPerHour})
			to = from
		}
		found, err := t.ScanEach(r, ranges)
		if err != nil {
			return covered, err
		}
		busiest = 0
		for i, rows := range found {
			if len(rows) == rowsPerHour && busiest >= rowsPerHour {
				break // a second hour is incomplete: reading again with more room is quicker than completing each
			}
			most := min(left, maxPoolTenants)
			if rows, err = readRest(r, t, ranges[i], rows, most); err != nil || len(rows) > most {
				return covered, err
			}
			counted, err := visit(hours[i].From.Truncate(time.Hour), rows)
			if err != nil {
				return covered, err
			}
			covered.From, left, busiest = hours[i].From, left-counted, max(busiest, len(rows))
		}
	}
	return covered, nil
}

// readRest completes an hour whose first rows have been read. It stops at most+1
// rows, which shows that there are too many.
func readRest[R any](r table.Reader, t *table.Table[R], hour table.Range, first []*R, most int) ([]*R, error) {
	if len(first) < hour.Limit || len(first) > most {
		return first, nil
	}
	hour = hour.ResumeAfter(t.KeyOf(first[len(first)-1]))
	hour.Limit = most + 1 - len(first)
	more, err := t.Scan(r, hour)
	return append(first, more...), err
}

// truncationNote tells the user how to get the rest of a report that covers less than was asked for.
func truncationNote(asked, covered Window) string {
	if !covered.From.After(asked.From) {
		return ""
	}
	return fmt.Sprintf("The period has more rows than one report reads, so this covers its last %s. For the part before, ask again with to=%s.",
		span.Duration(covered.To.Sub(covered.From).Round(time.Minute)), covered.From.Format(time.RFC3339))
}
