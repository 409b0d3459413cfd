ALTER TABLE `Counters` ADD COLUMN `StalledLength` INT64
