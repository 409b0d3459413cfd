package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

const (
	// SessionLife is the longest that a session of the console lasts.
	SessionLife = 12 * time.Hour
	// maxSignOuts bounds a principal's row. Past it, a sign-out also ends the
	// principal's oldest sessions.
	maxSignOuts = 100
	// clockMargin keeps a sign-out for instances whose clocks are behind.
	clockMargin = time.Hour
)

// NewSession stores nothing: only signing out does.
func (a *Authenticator) NewSession() store.Session {
	return store.Session{ID: rand.Text(), Started: a.Books.Now()}
}

// CheckSession refuses a session that has been signed out, on any instance.
func (a *Authenticator) CheckSession(ctx context.Context, principal string, s store.Session) error {
	var out *store.SignOut
	if err := a.Books.DB.View(ctx, func(r table.Reader) (err error) {
		out, err = store.SignOuts.Get(r, principal)
		return err
	}); err != nil {
		return fmt.Errorf("read sign-outs: %w", err)
	}
	if out != nil && ends(out, s) {
		return refuse.As(refuse.Unauthenticated, "this session or link has been signed out")
	}
	return nil
}

// SignOut ends sessions for everyone who holds a copy of one.
func (a *Authenticator) SignOut(ctx context.Context, principal string, sessions []store.Session) error {
	return a.Books.DB.Update(ctx, func(w table.Writer) error {
		out, err := store.SignOuts.Get(w, principal)
		if err != nil {
			return fmt.Errorf("read sign-outs: %w", err)
		}
		out = cmp.Or(out, &store.SignOut{Principal: principal})
		open := slices.DeleteFunc(slices.Clone(sessions), func(s store.Session) bool { return ends(out, s) })
		if len(open) > 0 {
			store.SignOuts.Put(w, withSessions(*out, open, a.Books.Now()))
		}
		return nil
	})
}

func ends(out *store.SignOut, s store.Session) bool {
	return !out.StartedThrough.IsZero() && !s.Started.After(out.StartedThrough) ||
		slices.ContainsFunc(out.Sessions, func(ended store.Session) bool { return ended.ID == s.ID })
}

func withSessions(out store.SignOut, ended []store.Session, now time.Time) *store.SignOut {
	out.Sessions = slices.Concat(out.Sessions, ended)
	slices.SortStableFunc(out.Sessions, func(a, b store.Session) int { return a.Started.Compare(b.Started) })
	for len(out.Sessions) > maxSignOuts {
		out.StartedThrough, out.Sessions = out.Sessions[0].Started, out.Sessions[1:]
	}
	out.Expires = now.Add(SessionLife + clockMargin)
	return &out
}
