CREATE TABLE `Lines` (
  `Tenant` STRING(MAX) NOT NULL,
  `Line` INT64 NOT NULL,
  `ReadyAt` TIMESTAMP NOT NULL,
  `Trigger` STRING(MAX) NOT NULL,
  `Instant` TIMESTAMP NOT NULL,
  `Tag` STRING(MAX) NOT NULL,
  `Ticket` INT64 NOT NULL,
  `StaleAt` TIMESTAMP,
  `Armable` BOOL,
) PRIMARY KEY (`Tenant`, `Line`, `ReadyAt`, `Trigger`, `Instant`, `Tag`, `Ticket`)
