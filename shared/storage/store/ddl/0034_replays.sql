CREATE TABLE `Replays` (
  `Tenant` STRING(MAX) NOT NULL,
  `Key` STRING(MAX) NOT NULL,
  `Request` BYTES(MAX),
  `Made` STRING(MAX),
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Tenant`, `Key`),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
