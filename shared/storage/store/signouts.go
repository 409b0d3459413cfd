package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Session is one signing-in to the console, or one link that signs in.
type Session struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
}

// SignOut holds the sessions of one key or identity that were ended early,
// or its links that were used.
type SignOut struct {
	Principal string

	// Sessions is in order of start.
	Sessions []Session
	// StartedThrough stands for those that Sessions had no room for: every
	// session that started up to this time has ended.
	StartedThrough time.Time
	Expires        time.Time `table:"expires"`
}

// SignOuts is keyed by the principal's ID, after "links/" for links.
var SignOuts = table.Define[SignOut]("SignOuts", 1)
