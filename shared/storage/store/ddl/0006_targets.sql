CREATE TABLE `Targets` (
  `Tenant` STRING(MAX) NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Origin` STRING(MAX) NOT NULL,
  `Sealed` BYTES(MAX),
) PRIMARY KEY (`Tenant`, `Trigger`, `Origin`)
