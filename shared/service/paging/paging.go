// Package paging cuts the API's lists into pages.
//
// A page ends when it is full or when it has cost too much, so it may be short,
// or even empty, and still have a cursor. [ByName] pages what users define, whose
// rows can be large, and stops at a number of bytes. [Filter] pages history, where
// a filter may pass over many small rows, and stops at a number of rows.
package paging

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

// These bounds are repeated in the tags of Page, which cannot name a constant.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
	maxCursor    = 2048
)

// Page asks for the part of a list that follows Cursor. The zero value asks for
// the first DefaultLimit items. The API's routes embed it as their parameters.
type Page struct {
	Cursor string `query:"cursor" maxLength:"2048" doc:"The next of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"The most items to return."`
}

// CheckLimit checks how many items a parameter asks for, and turns 0 into the default.
func CheckLimit(parameter string, limit, defaultLimit int) (int, error) {
	if limit < 0 || limit > MaxLimit {
		return 0, invalid.Field(parameter, "must be between 1 and %d", MaxLimit)
	}
	return cmp.Or(limit, defaultLimit), nil
}

// Encode turns a position into a cursor. Clients keep cursors across upgrades,
// so the JSON names of a position's fields must not change.
func Encode[P any](position P) string {
	text, _ := json.Marshal(position) // fails only for a year that the store cannot hold
	return base64.RawURLEncoding.EncodeToString(text)
}

// Decode is the inverse of Encode, and gives the zero position for "". Anyone can
// forge a cursor, so the caller must still check the values in the position.
func Decode[P any](cursor string) (position P, ok bool) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	ok = cursor == "" || err == nil && len(cursor) <= maxCursor && json.Unmarshal(text, &position) == nil
	return position, ok
}
