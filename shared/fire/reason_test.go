package fire_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Go cannot list a type's constants, so this reads them from the source.
func TestEveryReasonHasAMeaning(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`(?m)^\t\w+ +Reason = "(.*)"`).FindAllSubmatch(source, -1)
	if len(declared) != len(fire.Meanings) {
		t.Errorf("%d reasons are declared and %d explained", len(declared), len(fire.Meanings))
	}
	for _, match := range declared {
		if reason := fire.Reason(match[1]); !strings.HasSuffix(fire.Meanings[reason], ".") {
			t.Errorf("%s means %q, want a sentence", reason, fire.Meanings[reason])
		}
	}
}
