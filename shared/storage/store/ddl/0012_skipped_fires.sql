CREATE TABLE `SkippedFires` (
  `Tenant` STRING(MAX) NOT NULL,
  `Instant` TIMESTAMP NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Tag` STRING(MAX) NOT NULL,
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `Instant` DESC, `Trigger`, `Tag`),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
