package report

import (
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// maxReportRows covers a day of 10,000 busy tenants' use, a week of a pool's
// lateness, or a month of a tenant's. Only tests change it.
var maxReportRows = 300_000

// The first rows of several hours are read together, which is all of a quiet history.
const hoursPerRead, firstRowsOfHour = 24, 250

// hourly reads a table whose key is a scope and then a time.
type hourly[R any] struct {
	table *table.Table[R]
	scope string
}

// newestFirst visits every hour that a window touches, going back until it has
// spent maxReportRows. visit gets the hour's rows in key order, and returns how
// many it dealt with. The result is the part of the window that was covered.
func (h hourly[R]) newestFirst(r table.Reader, w Window, visit func(hour time.Time, rows []*R) (int, error)) (Window, error) {
	covered, left := Window{w.To, w.To}, maxReportRows
	if err := spend(r, min(int(w.To.Sub(w.From)/time.Hour)+2, hoursPerRead)*firstRowsOfHour, figureRowCost); err != nil {
		return covered, err
	}
	for covered.From.After(w.From) {
		var hours []Window
		var ranges []table.Range
		for to := covered.From; to.After(w.From) && len(hours) < hoursPerRead; {
			from := span.Later(to.Add(-1).Truncate(time.Hour), w.From)
			hours = append(hours, Window{from, to})
			ranges = append(ranges, table.Range{Prefix: table.Key{h.scope}, From: table.Key{from}, Before: table.Key{to}, Limit: firstRowsOfHour})
			to = from
		}
		found, err := h.table.ScanEach(r, ranges)
		if err != nil {
			return covered, err
		}
		for i, rows := range found {
			most := min(left, maxPoolTenants)
			if rows, err = h.rest(r, ranges[i], rows, most); err != nil || len(rows) > most {
				return covered, err
			}
			spent, err := visit(hours[i].From.Truncate(time.Hour), rows)
			if err != nil {
				return covered, err
			}
			covered.From, left = hours[i].From, left-spent
		}
	}
	return covered, nil
}

// rest reads on from the first rows of an hour, to one more than most.
func (h hourly[R]) rest(r table.Reader, hour table.Range, first []*R, most int) ([]*R, error) {
	if len(first) < hour.Limit || len(first) > most {
		return first, nil
	}
	hour = hour.ResumeAfter(h.table.KeyOf(first[len(first)-1]))
	hour.Limit = most + 1 - len(first)
	more, err := h.table.Scan(r, hour)
	return append(first, more...), err
}

// shortfall tells the caller of a report that covers less than was asked for how to get the rest.
func shortfall(asked, covered Window) string {
	if !covered.From.After(asked.From) {
		return ""
	}
	return fmt.Sprintf("The period has more rows than one report reads, so this covers its last %s. For the part before, ask again with to=%s.",
		span.Duration(covered.To.Sub(covered.From).Round(time.Minute)), covered.From.Format(time.RFC3339))
}
