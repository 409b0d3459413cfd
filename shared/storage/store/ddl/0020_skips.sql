CREATE TABLE `Skips` (
  `Tenant` STRING(MAX) NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Last` TIMESTAMP NOT NULL,
  `First` TIMESTAMP,
  `Count` INT64,
  `Reason` STRING(MAX),
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `Trigger`, `Last` DESC),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
