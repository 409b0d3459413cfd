package access

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// A tenant's key is flk_ID_SECRET_TENANT, so that one read finds its row.
const keyPrefix = "flk"

// MintKey makes a key for a tenant, and the row to store for it, which holds only its hash.
func MintKey(tenant string) (key string, row *store.APIKey) {
	id := strings.ToLower(rand.Text()[:12])
	key = strings.Join([]string{keyPrefix, id, rand.Text(), tenant}, "_")
	return key, &store.APIKey{Tenant: tenant, ID: id, Hash: hash(key)}
}

func parseKey(key string) (tenant, id string, ok bool) {
	parts := strings.SplitN(key, "_", 4)
	if len(parts) < 4 || parts[0] != keyPrefix {
		return "", "", false
	}
	tenant, id = parts[3], parts[1]
	return tenant, id, fire.CheckName("", tenant) == nil && fire.CheckName("", id) == nil
}

// hash needs no salt or stretching, since keys are long and random.
func hash(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}
