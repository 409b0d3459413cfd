package runner

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
)

const cachedSecrets = 4096

// secretCache saves opening a tenant's signing secret for every call. It is
// keyed by the sealed bytes, so a rotation never finds an old secret.
type secretCache struct {
	once   sync.Once
	opened *lru.Cache[sealedSecret, []byte]
}

type sealedSecret struct{ sealed, context string }

func (c *secretCache) open(sealer *seal.Sealer, sealed []byte, context string) ([]byte, error) {
	c.once.Do(func() { c.opened, _ = lru.New[sealedSecret, []byte](cachedSecrets) }) // fails only for a size below 1
	key := sealedSecret{string(sealed), context}
	if secret, ok := c.opened.Get(key); ok {
		return secret, nil
	}
	secret, err := sealer.Open(sealed, context)
	if err == nil {
		c.opened.Add(key, secret)
	}
	return secret, err
}
