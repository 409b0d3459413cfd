CREATE TABLE `Histograms` (
  `Scope` STRING(MAX) NOT NULL,
  `Minute` TIMESTAMP NOT NULL,
  `Class` STRING(MAX) NOT NULL,
  `Shard` INT64 NOT NULL,
  `Attempts` INT64,
  `Succeeded` INT64,
  `Lateness` BYTES(MAX),
  `MaxLateness` INT64,
  `Smear` INT64,
  `MaxSmear` INT64,
  `Expires` TIMESTAMP,
) PRIMARY KEY (`Scope`, `Minute`, `Class`, `Shard`),
  ROW DELETION POLICY (OLDER_THAN(`Expires`, INTERVAL 0 DAY))
