CREATE TABLE `Parked` (
  `Tenant` STRING(MAX) NOT NULL,
  `Gate` STRING(MAX) NOT NULL,
  `Queue` INT64 NOT NULL,
  `ReadyAt` TIMESTAMP NOT NULL,
  `Instant` TIMESTAMP NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Tag` STRING(MAX) NOT NULL,
) PRIMARY KEY (`Tenant`, `Gate`, `Queue`, `ReadyAt`, `Instant`, `Trigger`, `Tag`)
