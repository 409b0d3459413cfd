CREATE TABLE `Chores` (
  `Pool` STRING(MAX) NOT NULL,
  `Tenant` STRING(MAX) NOT NULL,
  `Kind` STRING(MAX) NOT NULL,
  `Subject` STRING(MAX) NOT NULL,
  `Stage` INT64,
  `Cursor` BYTES(MAX),
  `Done` INT64,
) PRIMARY KEY (`Pool`, `Tenant`, `Kind`, `Subject`)
