package store

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ErasedName counts the erased tenants of one name, so that the next does not use
// their fire keys again.
type ErasedName struct {
	// Hash stands for the name, which was erased with the rest.
	Hash  string
	Count int
}

// ErasedNames is keyed by the hash of a tenant's name.
var ErasedNames = table.Define[ErasedName]("Namesakes", 1)

// ReadErasedName returns the row for a tenant's name, with a Count of 0 if none is stored.
func ReadErasedName(r table.Reader, tenant string) (*ErasedName, error) {
	sum := sha256.Sum256([]byte(tenant))
	hash := hex.EncodeToString(sum[:])
	row, err := ErasedNames.Get(r, hash)
	if row == nil {
		row = &ErasedName{Hash: hash}
	}
	return row, err
}
