CREATE TABLE `Outlines` (
  `Tenant` STRING(MAX) NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Origin` STRING(MAX) NOT NULL,
  `Shown` BYTES(MAX),
  `Abridged` BYTES(MAX),
  `TargetBytes` INT64,
  `Written` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `Trigger`, `Origin`)
