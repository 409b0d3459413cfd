CREATE TABLE `Progress` (
  `Pool` STRING(MAX) NOT NULL,
  `Number` INT64 NOT NULL,
  `Serial` INT64,
  `Claimant` STRING(MAX),
  `Until` TIMESTAMP,
  `Taken` INT64,
  `Open` STRING(MAX),
  `Given` INT64,
  `Returned` INT64,
  `Closed` BOOL,
) PRIMARY KEY (`Pool`, `Number`)
