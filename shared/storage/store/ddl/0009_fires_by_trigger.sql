CREATE INDEX `FiresByTrigger` ON `Fires` (`Tenant`, `Trigger`, `Instant` DESC, `Tag`)
