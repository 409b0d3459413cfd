CREATE INDEX `BacklogByTrigger` ON `Backlog` (`Tenant`, `Trigger`, `First` DESC)
