ALTER TABLE `Formats` ADD COLUMN `Written` TIMESTAMP OPTIONS (allow_commit_timestamp = true)
