package control

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	// maxKeys bounds a tenant's keys. Each has its own rate limit, so it bounds the tenant's request rate too.
	maxKeys = 100

	signingSecretSize = 32
	secretOverlap     = 24 * time.Hour
)

// CreateKey makes an API key. Only this reply ever shows it.
func (s *Service) CreateKey(ctx context.Context, by lifecycle.Author, tenant string, req wire.KeyRequest) (key wire.Key, err error) {
	err = s.editTenant(ctx, by, tenant, func(e *edit) error {
		until, err := keyExpiry(req, e.Now)
		if err != nil {
			return err
		}
		held, err := store.APIKeys.Scan(e.W, table.Range{Prefix: table.Key{tenant}, Limit: maxKeys})
		if err != nil {
			return err
		}
		if len(held) == maxKeys {
			return refuse.As(refuse.Conflicting, "the tenant has %d keys, which is the limit: revoke one first", maxKeys)
		}
		secret, row := access.MintKey(tenant)
		row.Name, row.Role, row.Created, row.Until = req.Name, string(req.Role), e.Now, until
		store.APIKeys.Put(e.W, row)
		key = describeKey(row)
		e.audit("key.create", row.ID, nil, key)
		key.Key = secret
		return nil
	})
	return key, err
}

func keyExpiry(req wire.KeyRequest, now time.Time) (time.Time, error) {
	switch {
	case req.ExpiresIn != 0 && !req.Expires.IsZero():
		return time.Time{}, invalid.Field("expires_in", "cannot be set together with expires")
	case req.ExpiresIn < 0:
		return time.Time{}, invalid.Field("expires_in", "must not be negative")
	case req.ExpiresIn > 0:
		return now.Add(req.ExpiresIn.Std()), nil
	case !req.Expires.IsZero() && !req.Expires.After(now):
		return time.Time{}, invalid.Field("expires", "is in the past")
	}
	return req.Expires.UTC(), checkTime("expires", req.Expires)
}

// Key returns what is known of a key, which is never the key itself.
func (s *Service) Key(ctx context.Context, tenant, id string) (wire.Key, error) {
	return viewTenant(ctx, s, tenant, func(r table.Reader) (wire.Key, error) {
		row, err := find(r, store.APIKeys, "key", tenant, id)
		if err != nil {
			return wire.Key{}, err
		}
		return describeKey(row), nil
	})
}

// Keys lists a tenant's keys, expired ones included.
func (s *Service) Keys(ctx context.Context, tenant string, page paging.Page) (wire.List[wire.Key], error) {
	return viewTenant(ctx, s, tenant, func(r table.Reader) (wire.List[wire.Key], error) {
		rows, next, err := paging.ByName[store.APIKey]{Table: store.APIKeys, Prefix: table.Key{tenant}}.Read(r, page)
		return paging.List(rows, next, describeKey), err
	})
}

// RevokeKey deletes a key.
func (s *Service) RevokeKey(ctx context.Context, by lifecycle.Author, tenant, id string) error {
	return s.editTenant(ctx, by, tenant, func(e *edit) error {
		row, err := find(e.W, store.APIKeys, "key", tenant, id)
		if err != nil {
			return err
		}
		store.APIKeys.DeleteRow(e.W, row)
		e.audit("key.revoke", id, describeKey(row), nil)
		return nil
	})
}

func describeKey(k *store.APIKey) wire.Key {
	return wire.Key{ID: k.ID, Name: k.Name, Role: wire.Role(k.Role), Created: k.Created, Expires: k.Until}
}

// RotateSigningSecret gives a tenant a new secret. The one before also signs for a day.
func (s *Service) RotateSigningSecret(ctx context.Context, by lifecycle.Author, tenant string) (secret wire.SigningSecret, err error) {
	err = s.editTenant(ctx, by, tenant, func(e *edit) error {
		t := e.tenant
		t.OldSecret, t.OldSecretUntil = t.Secret, e.Now.Add(secretOverlap)
		secret = wire.SigningSecret{Secret: s.newSigningSecret(t), PreviousUntil: t.OldSecretUntil}
		e.SaveTenant(t)
		e.audit("tenant.rotate_secret", tenant, nil, nil)
		return nil
	})
	return secret, err
}

// newSigningSecret seals a new key into t, and returns it as Standard Webhooks writes it.
func (s *Service) newSigningSecret(t *store.Tenant) string {
	key := make([]byte, signingSecretSize)
	_, _ = rand.Read(key) // never fails
	t.Secret = s.Sealer.Seal(key, t.SecretContext())
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}
