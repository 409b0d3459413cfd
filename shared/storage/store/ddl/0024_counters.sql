CREATE TABLE `Counters` (
  `Pool` STRING(MAX) NOT NULL,
  `Tenant` STRING(MAX) NOT NULL,
  `InFlight` ARRAY<INT64>,
  `Service` ARRAY<FLOAT64>,
  `Tokens` FLOAT64,
  `CatchUpTokens` FLOAT64,
  `RefilledAt` TIMESTAMP,
  `Length` ARRAY<INT64>,
  `Head` ARRAY<TIMESTAMP>,
  `Parked` ARRAY<INT64>,
  `Backlog` INT64,
  `Received` INT64,
) PRIMARY KEY (`Pool`, `Tenant`)
