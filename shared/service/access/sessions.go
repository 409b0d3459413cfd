package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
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
	return store.Session{ID: rand.Text(), Started: a.Store.Now()}
}

// CheckSession refuses a session that has been signed out, on any instance.
func (a *Authenticator) CheckSession(ctx context.Context, principal string, s store.Session) error {
	var out *store.SignOut
	if err := a.Store.DB.View(ctx, func(r table.Reader) (err error) {
		out, err = store.SignOuts.Get(r, principal)
		return err
	}); err != nil {
		return fmt.Errorf("read sign-outs: %w", err)
	}
	if out != nil && ends(out, s) {
		return refuse.As(refuse.Unauthenticated, "this session has been signed out")
	}
	return nil
}

// SignOut ends a session for everyone who holds a copy of it.
func (a *Authenticator) SignOut(ctx context.Context, principal string, s store.Session) error {
	_, err := a.end(ctx, principal, s)
	return err
}

// SpendLink refuses a sign-in link that has been used, since request logs keep
// its address. Links have a row of their own, so that many of them end no session.
func (a *Authenticator) SpendLink(ctx context.Context, principal string, link store.Session) error {
	wasOpen, err := a.end(ctx, "links/"+principal, link)
	if err == nil && !wasOpen {
		return refuse.As(refuse.Unauthenticated, "this link has been used, and a link works only once")
	}
	return err
}

func (a *Authenticator) end(ctx context.Context, row string, s store.Session) (wasOpen bool, err error) {
	err = a.Store.DB.Update(ctx, func(w table.Writer) error {
		out, err := store.SignOuts.Get(w, row)
		if err != nil {
			return fmt.Errorf("read sign-outs: %w", err)
		}
		out = cmp.Or(out, &store.SignOut{Principal: row})
		if wasOpen = !ends(out, s); wasOpen {
			store.SignOuts.Put(w, withSession(*out, s, a.Store.Now()))
		}
		return nil
	})
	return wasOpen, err
}

func ends(out *store.SignOut, s store.Session) bool {
	return !out.StartedThrough.IsZero() && !s.Started.After(out.StartedThrough) ||
		slices.ContainsFunc(out.Sessions, func(ended store.Session) bool { return ended.ID == s.ID })
}

func withSession(out store.SignOut, ended store.Session, now time.Time) *store.SignOut {
	out.Sessions = append(slices.Clip(out.Sessions), ended)
	slices.SortStableFunc(out.Sessions, func(a, b store.Session) int { return a.Started.Compare(b.Started) })
	for len(out.Sessions) > maxSignOuts {
		out.StartedThrough, out.Sessions = out.Sessions[0].Started, out.Sessions[1:]
	}
	out.Expires = now.Add(SessionLife + clockMargin)
	return &out
}
