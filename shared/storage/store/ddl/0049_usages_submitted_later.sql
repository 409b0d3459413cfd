ALTER TABLE `Usages` ADD COLUMN `SubmittedLater` INT64
