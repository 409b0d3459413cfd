CREATE TABLE `Latests` (
  `Tenant` STRING(MAX) NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Instant` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `Trigger`)
