CREATE TABLE `Outbox` (
  `Pool` STRING(MAX) NOT NULL,
  `Shard` INT64 NOT NULL,
  `At` TIMESTAMP NOT NULL,
  `ID` INT64 NOT NULL,
  `Events` BYTES(MAX),
) PRIMARY KEY (`Pool`, `Shard`, `At`, `ID`)
