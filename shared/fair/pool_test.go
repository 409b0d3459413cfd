package fair_test

import "time"

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
