// Package schedule turns a trigger's cron, every or at into instants and due
// times, and decides what becomes of instants that were missed. It never reads
// the clock.
//
// Instants are whole milliseconds in UTC, in the years 1 to 9999.
//
// A cron expression is answered in two layers. A pattern knows which wall
// times match, on a calendar without zones. A zone cuts real time into periods
// of one UTC offset, and wallSeries applies the pattern to each period, with
// the daylight-saving rules at its start. Both step by month or period, so the
// cost of an answer does not depend on how many instants it spans. An `every`
// of whole days is answered in the same way, with a grid for a pattern.
package schedule
