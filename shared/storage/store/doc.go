// Package store defines every table, once, for both drivers.
//
// The tables fall into four groups:
//
//   - Definitions (pools, tenants, triggers, schedule versions) are written by the API.
//   - Work (fires, attempts, gates, batches, backlog) changes only through
//     package lifecycle.
//   - The dispatcher's own (lease, counters, lines) have one writer per pool,
//     which everyone else reaches through the inbox.
//   - Figures (outbox, histograms, use) are folded by the lateness function.
package store

import "github.com/fairlane-scheduler/fairlane/shared/storage/table"

// Schemas lists every table, in the order of the DDL files.
func Schemas() []*table.Schema {
	return []*table.Schema{
		Formats.Schema(), Pools.Schema(), Tenants.Schema(), QuotaCounts.Schema(), Triggers.Schema(), Targets.Schema(), ScheduleVersions.Schema(),
		Fires.Schema(), Attempts.Schema(), Failures.Schema(), SkippedFires.Schema(),
		Jobs.Schema(), Gates.Schema(), ParkedFires.Schema(), RateWindows.Schema(),
		Batches.Schema(), BatchCounts.Schema(), Backlog.Schema(), LatestCatchUps.Schema(), SkippedRanges.Schema(), MaintenanceItems.Schema(),
		Leases.Schema(), Counters.Schema(), QueueEntries.Schema(), Slots.Schema(), Inbox.Schema(),
		Outbox.Schema(), Histograms.Schema(), HourlyUsages.Schema(),
		Outlines.Schema(), AuditDetails.Schema(),
		Audit.Schema(), APIKeys.Schema(), Memberships.Schema(), IdempotentRequests.Schema(), SignOuts.Schema(),
		Reclaimed.Schema(), APIChecks.Schema(), LaterLists.Schema(), ErasedNames.Schema(), EndedTriggers.Schema(),
		LastJoins.Schema(),
	}
}
