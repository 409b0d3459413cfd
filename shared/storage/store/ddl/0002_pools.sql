CREATE TABLE `Pools` (
  `Name` STRING(MAX) NOT NULL,
  `Slots` INT64,
  `Headroom` FLOAT64,
  `Suspended` BOOL,
  `Discarded` TIMESTAMP,
) PRIMARY KEY (`Name`)
