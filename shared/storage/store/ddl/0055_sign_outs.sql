CREATE TABLE `SignOuts` (
  `Principal` STRING(MAX) NOT NULL,
  `Sessions` STRING(MAX),
  `StartedThrough` TIMESTAMP,
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Principal`),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
