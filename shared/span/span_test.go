package span_test

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

func TestParseAndPrint(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "1m30s", "1h30m": "1h30m", "7d": "168h", "0s": "0s", "3m": "3m", " 250ms ": "250ms", "10m0s": "10m",
	} {
		got, err := span.Parse(text)
		if err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "90", "soon"} {
		if _, err := span.Parse(text); err == nil {
			t.Errorf("Parse(%q) succeeded", text)
		}
	}
}
