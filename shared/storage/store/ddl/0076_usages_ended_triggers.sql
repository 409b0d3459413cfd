ALTER TABLE `Usages` ADD COLUMN `EndedTriggers` INT64
