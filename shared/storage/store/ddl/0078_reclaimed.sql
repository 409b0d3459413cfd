CREATE TABLE `Reclaimed` (
  `Pool` STRING(MAX) NOT NULL,
  `Serial` INT64 NOT NULL,
  `Until` TIMESTAMP NOT NULL,
  `Tenant` STRING(MAX) NOT NULL,
  `Slot` STRING(MAX),
) PRIMARY KEY (`Pool`, `Serial`, `Until`, `Tenant`)
