package report

import (
	"fmt"
	"sort"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// maxReportRows covers a day of 10,000 busy tenants' usage, a week of a pool's
// lateness, or a month of a tenant's. Only tests change it.
var maxReportRows = 300_000

// One read takes the first rows of many hours. For a quiet pool or tenant, those are all the rows.
// Later reads take as many rows, from fewer hours if those before were busy, and from more if they were quiet.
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
	usual := hourlyRead{hours: rowsPerRead / firstRowsOfHour, rows: firstRowsOfHour}
	for plan := usual; covered.From.After(w.From); {
		hours := lastHours(Window{w.From, covered.From}, plan.hours)
		found, err := readHours(r, t, scope, hours, plan)
		if err != nil {
			return covered, err
		}
		if found == nil {
			plan = usual
			continue
		}
		busiest := 0
		for i, rows := range found {
			if len(rows) == plan.rows && busiest >= plan.rows {
				break // a second hour is incomplete: reading again with more room is quicker than completing each
			}
			most := min(left, maxPoolTenants)
			if rows, err = readRest(r, t, rangeOf(scope, hours[i], plan.rows), rows, most); err != nil || len(rows) > most {
				return covered, err
			}
			counted, err := visit(hours[i].From.Truncate(time.Hour), rows)
			if err != nil {
				return covered, err
			}
			covered.From, left, busiest = hours[i].From, left-counted, max(busiest, len(rows))
		}
		plan = planAfter(busiest, rowsPerRead)
	}
	return covered, nil
}

// hourlyRead is how one read takes some hours: each as a range of up to rows, or all as one such range.
type hourlyRead struct {
	hours, rows int
	asOneRange  bool
}

// planAfter expects hours like the busiest of the last read, and leaves room for them to be busier.
func planAfter(busiest, rowsPerRead int) hourlyRead {
	if hours := rowsPerRead / (2*busiest + 1); hours > hoursPerRead {
		return hourlyRead{hours: hours, rows: rowsPerRead, asOneRange: true}
	}
	rows := min(max(busiest+busiest/4, firstRowsOfHour), rowsPerRead)
	return hourlyRead{hours: rowsPerRead / rows, rows: rows}
}

// lastHours cuts a window at whole hours, and returns up to n of the parts, newest first.
func lastHours(w Window, n int) (hours []Window) {
	for w.To.After(w.From) && len(hours) < n {
		from := span.Later(w.To.Add(-1).Truncate(time.Hour), w.From)
		hours, w.To = append(hours, Window{from, w.To}), from
	}
	return hours
}

func rangeOf(scope string, w Window, limit int) table.Range {
	return table.Range{Prefix: table.Key{scope}, From: table.Key{w.From}, Before: table.Key{w.To}, Limit: limit}
}

// readHours returns the first rows of each hour. It returns nil if the hours are too busy to be read as one range.
func readHours[R any](r table.Reader, t *table.Table[R], scope string, hours []Window, plan hourlyRead) ([][]*R, error) {
	if !plan.asOneRange {
		ranges := make([]table.Range, len(hours))
		for i, hour := range hours {
			ranges[i] = rangeOf(scope, hour, plan.rows)
		}
		return t.ScanEach(r, ranges)
	}
	rows, err := t.Scan(r, rangeOf(scope, Window{hours[len(hours)-1].From, hours[0].To}, plan.rows))
	if err != nil || len(rows) == plan.rows {
		return nil, err
	}
	found := make([][]*R, len(hours))
	for i, hour := range hours {
		first := sort.Search(len(rows), func(n int) bool { return !t.KeyOf(rows[n])[1].(time.Time).Before(hour.From) })
		rows, found[i] = rows[:first], rows[first:]
	}
	return found, nil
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
