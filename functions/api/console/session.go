package console

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	linkLife = 15 * time.Minute

	// What a pass is sealed for, so that neither kind opens as the other.
	asSession = "console session"
	asLink    = "console link"
)

// pass is all that there is of a session or a sign-in link. It names a
// credential without holding it.
type pass struct {
	Principal string        `json:"p"`
	Session   store.Session `json:"s"`
	Until     time.Time     `json:"u"`
	// Expires is the credential's own end, which Recheck cannot know for an ID token.
	Expires time.Time `json:"e,omitzero"`
}

func (s *server) issue(p access.Principal, kind string, life time.Duration) (token string, until time.Time) {
	if until = s.Auth.Store.Now().Add(life); !p.Expires.IsZero() && p.Expires.Before(until) {
		until = p.Expires
	}
	text, _ := json.Marshal(pass{p.ID, s.Auth.NewSession(), until, p.Expires}) // the API accepts no time that JSON cannot hold
	return base64.RawURLEncoding.EncodeToString(s.Sealer.Seal(text, kind)), until
}

// unseal returns a pass that has not expired.
func (s *server) unseal(token, kind string) (p pass, err error) {
	sealed, _ := base64.RawURLEncoding.DecodeString(token) // what does not decode does not open
	text, err := s.Sealer.Open(sealed, kind)
	if err != nil || json.Unmarshal(text, &p) != nil || p.Session.ID == "" || !s.Auth.Store.Now().Before(p.Until) {
		return p, refuse.As(refuse.Unauthenticated, "this %s has expired", kind)
	}
	return p, nil
}

// redeem returns what the holder of a pass may do now. It spends a link.
func (s *server) redeem(r *http.Request, token, kind string) (access.Principal, error) {
	p, err := s.unseal(token, kind)
	if err != nil {
		return access.Principal{}, err
	}
	principal, err := s.Auth.Recheck(r.Context(), p.Principal)
	if err != nil {
		return principal, err
	}
	principal.Expires = p.Expires
	if kind == asLink {
		return principal, s.Auth.SpendLink(r.Context(), p.Principal, p.Session)
	}
	return principal, s.Auth.CheckSession(r.Context(), p.Principal, p.Session)
}

func unknownCaller(err error) bool {
	refusal, ok := errors.AsType[*refuse.Error](err)
	return ok && refusal.Kind == refuse.Unauthenticated
}

func (s *server) cookie() *http.Cookie {
	c := &http.Cookie{Name: "fairlane_session", Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if c.Secure = strings.HasPrefix(s.URL, "https://"); c.Secure {
		c.Name = "__Host-" + c.Name // which a sibling domain cannot set
	}
	return c
}

func (s *server) sessionToken(r *http.Request) string {
	if c, err := r.Cookie(s.cookie().Name); err == nil {
		return c.Value
	}
	return ""
}

// signedIn runs a page as the caller of the request's session.
func (s *server) signedIn(show func(*visit) error) http.Handler {
	return s.open(func(v *visit) (err error) {
		v.Caller, err = s.redeem(v.r, s.sessionToken(v.r), asSession)
		switch {
		case unknownCaller(err) && v.r.Method == http.MethodGet && v.r.URL.Path != "/":
			return v.redirect("/signin?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		case unknownCaller(err):
			return v.redirect("/signin")
		case err != nil:
			return err
		}
		if v.Caller, err = s.Auth.InTenant(v.ctx, v.Caller, v.Tenant); err != nil {
			return err
		}
		v.ctx = access.WithPrincipal(v.ctx, v.Caller)
		return show(v)
	})
}

func (s *server) sessionRoutes() {
	s.mux.Handle("GET /signin", s.open(func(v *visit) error {
		if v.Query("link") == "" {
			return askForKey(v, "")
		}
		return s.followLink(v)
	}))
	s.mux.Handle("POST /signin", s.open(func(v *visit) error {
		key := strings.TrimSpace(v.r.PostFormValue("key"))
		if key == "" {
			return askForKey(v, "enter a key")
		}
		p, err := s.Auth.Authenticate(v.ctx, key)
		return s.startSession(v, p, err)
	}))
	s.mux.Handle("POST /signout", s.open(s.signOut))
	s.mux.HandleFunc("POST /signin/link", s.makeLink)
}

// signOut leaves the cookie in place if the store fails, so that it can be tried again.
func (s *server) signOut(v *visit) error {
	if p, err := s.unseal(s.sessionToken(v.r), asSession); err == nil {
		if err := s.Auth.SignOut(v.ctx, p.Principal, p.Session); err != nil {
			return err
		}
	}
	c := s.cookie()
	c.MaxAge = -1
	http.SetCookie(v.w, c)
	return v.redirect("/signin")
}

func askForKey(v *visit, problem string) error {
	p := page{Template: "signin", Title: "Sign in", Data: problem}
	if problem != "" {
		p.Status = http.StatusUnauthorized
	}
	return v.render(p)
}

// ownPath matches a path that no browser reads as another site's address.
var ownPath = regexp.MustCompile(`^/[a-z][!-\[\]-~]*$`)

func (s *server) startSession(v *visit, p access.Principal, err error) error {
	if unknownCaller(err) {
		return askForKey(v, err.Error())
	} else if err != nil {
		return err
	}
	c := s.cookie()
	c.Value, c.Expires = s.issue(p, asSession, access.SessionLife)
	http.SetCookie(v.w, c)
	return goOn(v)
}

// followLink lets one who is signed in follow their own link again.
func (s *server) followLink(v *visit) error {
	p, err := s.redeem(v.r, v.Query("link"), asLink)
	if unknownCaller(err) {
		if current, err := s.redeem(v.r, s.sessionToken(v.r), asSession); err == nil && current.ID == p.ID {
			return goOn(v)
		}
	}
	return s.startSession(v, p, err)
}

func goOn(v *visit) error {
	if next := v.Query("next"); ownPath.MatchString(next) {
		return v.redirect(next)
	}
	return v.redirect("/")
}

// makeLink trades a bearer key for a link that signs its holder in.
func (s *server) makeLink(w http.ResponseWriter, r *http.Request) {
	p, err := s.Auth.Authenticate(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if err != nil {
		problem := problemOf(r.Context(), err)
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(problem.Status)
		_ = json.NewEncoder(w).Encode(problem) // fails only if the caller has gone
		return
	}
	token, until := s.issue(p, asLink, linkLife)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(struct { // as above
		URL     string    `json:"url"`
		Expires time.Time `json:"expires"`
	}{strings.TrimSuffix(s.URL, "/") + "/signin?link=" + token, until})
}
