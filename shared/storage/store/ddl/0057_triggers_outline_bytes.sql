ALTER TABLE `Triggers` ADD COLUMN `OutlineBytes` INT64
