CREATE TABLE `Memberships` (
  `Email` STRING(MAX) NOT NULL,
  `Tenant` STRING(MAX) NOT NULL,
  `Role` STRING(MAX),
) PRIMARY KEY (`Email`, `Tenant`)
