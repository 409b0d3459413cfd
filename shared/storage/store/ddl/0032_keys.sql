CREATE TABLE `Keys` (
  `Tenant` STRING(MAX) NOT NULL,
  `ID` STRING(MAX) NOT NULL,
  `Name` STRING(MAX),
  `Role` STRING(MAX),
  `Hash` BYTES(MAX),
  `Created` TIMESTAMP,
  `Until` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `ID`)
