package store

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Namesake counts the erased tenants of one name, so that the next does not use
// their fire keys again.
type Namesake struct {
	// Hash stands for the name, which was erased with the rest.
	Hash  string
	Count int
}

// Namesakes is keyed by the hash of a tenant's name.
var Namesakes = table.Define[Namesake]("Namesakes", 1)

// NamesakesOf returns the row for a tenant's name, with a Count of 0 if none is stored.
func NamesakesOf(r table.Reader, tenant string) (*Namesake, error) {
	sum := sha256.Sum256([]byte(tenant))
	hash := hex.EncodeToString(sum[:])
	row, err := Namesakes.Get(r, hash)
	if row == nil {
		row = &Namesake{Hash: hash}
	}
	return row, err
}
