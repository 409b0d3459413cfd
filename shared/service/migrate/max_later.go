package migrate

import "github.com/fairlane-scheduler/fairlane/shared/storage/store"

var defaultMaxLater = eachRow("give tenants a quota of jobs for later", store.Tenants, func(tx *transaction, t *store.Tenant) error {
	if t.MaxLater == 0 {
		t.MaxLater = store.NewTenant(t.Name, t.Pool, t.Created).MaxLater
		store.Tenants.Replace(tx, t)
	}
	return nil
})
