CREATE TABLE `Formats` (
  `Product` STRING(MAX) NOT NULL,
  `Version` INT64,
) PRIMARY KEY (`Product`)
