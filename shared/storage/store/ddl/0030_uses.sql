CREATE TABLE `Uses` (
  `Pool` STRING(MAX) NOT NULL,
  `Hour` TIMESTAMP NOT NULL,
  `Tenant` STRING(MAX) NOT NULL,
  `Attempts` INT64,
  `Succeeded` INT64,
  `CatchUp` INT64,
  `SlotSeconds` FLOAT64,
  `WaitSeconds` FLOAT64,
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Pool`, `Hour`, `Tenant`),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
