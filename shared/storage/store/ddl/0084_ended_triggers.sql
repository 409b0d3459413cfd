CREATE TABLE `EndedTriggers` (
  `Tenant` STRING(MAX) NOT NULL,
  `Ended` TIMESTAMP NOT NULL,
  `Name` STRING(MAX) NOT NULL,
) PRIMARY KEY (`Tenant`, `Ended`, `Name`)
