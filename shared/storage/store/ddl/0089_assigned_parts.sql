CREATE TABLE `AssignedParts` (
  `Pool` STRING(MAX) NOT NULL,
  `Number` INT64 NOT NULL,
  `First` INT64 NOT NULL,
  `Fires` STRING(MAX),
) PRIMARY KEY (`Pool`, `Number`, `First`)
