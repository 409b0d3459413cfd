CREATE TABLE `Inbox` (
  `Pool` STRING(MAX) NOT NULL,
  `Shard` INT64 NOT NULL,
  `At` TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true),
  `ID` INT64 NOT NULL,
  `News` STRING(MAX),
) PRIMARY KEY (`Pool`, `Shard`, `At`, `ID`)
