CREATE TABLE `Backlog` (
  `Tenant` STRING(MAX) NOT NULL,
  `First` TIMESTAMP NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Last` TIMESTAMP,
  `Count` INT64,
  `Generation` INT64,
  `Schedule` STRING(MAX),
  `Anchor` TIMESTAMP,
  `LatestOnly` BOOL,
) PRIMARY KEY (`Tenant`, `First`, `Trigger`)
