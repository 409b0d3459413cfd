CREATE TABLE `Namesakes` (
  `Hash` STRING(MAX) NOT NULL,
  `Count` INT64,
) PRIMARY KEY (`Hash`)
