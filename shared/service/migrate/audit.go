package migrate

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// redactAudit also moves the detail of large entries apart, as PutAudit does.
var redactAudit = eachPage("take URL paths out of audit entries", store.Audit, 100, func(tx *transaction, entries []*store.AuditEntry) error {
	for _, e := range entries {
		redacted := *e
		if strings.HasPrefix(e.Action, "trigger.") {
			redacted.Before, redacted.After = withoutPaths(e.Before), withoutPaths(e.After)
		}
		if redacted.Before != e.Before || redacted.After != e.After || e.Oversize() {
			store.PutAudit(tx, redacted)
		}
	}
	return nil
})

// urlField finds the URLs in a trigger's JSON, where no quote inside a string
// stands unescaped. The rest of the text stays byte for byte.
var urlField = regexp.MustCompile(`([{,]"(?:url|audience)":)("(?:[^"\\]|\\.)*")`)

func withoutPaths(trigger string) string {
	return urlField.ReplaceAllStringFunc(trigger, func(field string) string {
		parts := urlField.FindStringSubmatch(field)
		url := target.Redacted
		_ = json.Unmarshal([]byte(parts[2]), &url) // damaged text is hidden whole
		text, _ := json.Marshal(target.RedactURL(url))
		return parts[1] + string(text)
	})
}
