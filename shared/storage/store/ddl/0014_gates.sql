CREATE TABLE `Gates` (
  `Tenant` STRING(MAX) NOT NULL,
  `Name` STRING(MAX) NOT NULL,
  `Running` INT64,
  `Scheduled` INT64,
  `Capacity` INT64,
) PRIMARY KEY (`Tenant`, `Name`)
