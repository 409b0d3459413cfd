ALTER TABLE `Counters` ADD COLUMN `LaterLength` INT64
