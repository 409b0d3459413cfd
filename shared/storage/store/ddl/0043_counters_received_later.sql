ALTER TABLE `Counters` ADD COLUMN `ReceivedLater` INT64
