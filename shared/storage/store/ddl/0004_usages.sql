CREATE TABLE `Usages` (
  `Tenant` STRING(MAX) NOT NULL,
  `Triggers` INT64,
  `Submitted` INT64,
) PRIMARY KEY (`Tenant`)
