package store

// BacklogByTrigger lists one trigger's missed ranges, newest first. Without it,
// finding the range that holds an instant would take all of a tenant's backlog.
var BacklogByTrigger = Backlog.Index("BacklogByTrigger", "Tenant", "Trigger", "First desc")
