CREATE TABLE `Paces` (
  `Tenant` STRING(MAX) NOT NULL,
  `Calls` STRING(MAX),
) PRIMARY KEY (`Tenant`)
