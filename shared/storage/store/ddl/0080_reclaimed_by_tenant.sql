CREATE INDEX `ReclaimedByTenant` ON `Reclaimed` (`Tenant`, `Pool`, `Serial`, `Until`)
