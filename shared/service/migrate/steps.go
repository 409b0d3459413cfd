package migrate

// conversions lists, under each format version, the steps that lead to it from
// the version before, in order.
var conversions = map[int][]step{
	2: {
		defaultMaxLater,
		outlineTargets, redactAudit,
		keepElapsedScheduleVersions, keepElapsedBacklog, keepElapsedBackfills, holdWallTimes,
		convertUnreadFires, convertQueuedFires, convertParkedFires, convertRunningFires, countEndedTriggers,
		restartErasures,
	},
}
