package migrate

import (
	"bytes"

	"github.com/fairlane-scheduler/fairlane/shared/responses"
	"github.com/fairlane-scheduler/fairlane/shared/store"
)

// redactResponses must follow the steps that outline targets and bound audit entries.
var redactResponses = eachPage("take requests' secrets out of responses", store.Attempts, pageRows, func(tx *transaction, attempts []*store.Attempt) error {
	var stored, redacted []*store.Attempt
	for _, a := range attempts {
		if len(a.Response) > 0 {
			stored, redacted = append(stored, a), append(redacted, new(*a))
		}
	}
	if err := responses.Redact(tx, tx.sealer, redacted); err != nil {
		return err
	}
	for i, a := range redacted {
		if !bytes.Equal(a.Response, stored[i].Response) {
			store.Attempts.Put(tx, a)
		}
	}
	return nil
})
