CREATE TABLE `Tallies` (
  `Tenant` STRING(MAX) NOT NULL,
  `Batch` STRING(MAX) NOT NULL,
  `Succeeded` INT64,
  `Failed` INT64,
  `Cancelled` INT64,
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `Batch`),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
