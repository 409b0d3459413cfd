ALTER TABLE `Tenants` ADD COLUMN `RunningCancelled` TIMESTAMP
