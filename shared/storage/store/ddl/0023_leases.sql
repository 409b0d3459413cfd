CREATE TABLE `Leases` (
  `Pool` STRING(MAX) NOT NULL,
  `Epoch` INT64,
  `Until` TIMESTAMP,
  `InboxFrom` TIMESTAMP,
  `Serial` INT64,
  `Floors` ARRAY<FLOAT64>,
  `InFlight` ARRAY<INT64>,
) PRIMARY KEY (`Pool`)
