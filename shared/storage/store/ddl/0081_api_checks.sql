CREATE TABLE `APIChecks` (
  `Pool` STRING(MAX) NOT NULL,
  `Token` STRING(MAX),
  `GapFrom` TIMESTAMP,
  `GapUntil` TIMESTAMP,
) PRIMARY KEY (`Pool`)
