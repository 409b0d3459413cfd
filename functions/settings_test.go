package functions

import (
	"testing"
	"time"
)

func TestARateLimitOfZeroIsNotTheDefault(t *testing.T) {
	s := Settings{Grace: time.Minute, Retention: time.Hour}
	if err := s.validate(Lateness); err != nil || s.rateLimit() != 100 {
		t.Errorf("unset: %v a second, %v", s.rateLimit(), err)
	}
	if s.RateLimit = new(0.0); s.validate(Lateness) == nil {
		t.Error("zero is accepted")
	}
}
