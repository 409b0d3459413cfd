CREATE INDEX `ReclaimedByUntil` ON `Reclaimed` (`Pool`, `Until`, `Serial`, `Tenant`)
