CREATE INDEX `SkipsByTime` ON `Skips` (`Tenant`, `Last` DESC, `Trigger`)
