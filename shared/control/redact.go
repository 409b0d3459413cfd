package control

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// auditReader is the role whose view of a target goes into audit entries, which
// every role can read.
const auditReader = wire.Viewer

// redact returns t as a role may see it. Nobody sees the values of headers and
// attributes, and viewers see no body, data or query either.
func redact(t target.Target, reader wire.Role) target.Target {
	viewer := !reader.Covers(wire.Editor)
	if t.HTTP != nil {
		h := *t.HTTP
		h.Headers = redactValues(h.Headers)
		if viewer {
			h.URL, h.Body, h.BodyBase64 = redactQuery(h.URL), redactPayload(h.Body, h.BodyBase64), nil
			if h.OIDC != nil {
				h.OIDC = &target.OIDC{ServiceAccount: h.OIDC.ServiceAccount, Audience: redactQuery(h.OIDC.Audience)}
			}
		}
		t.HTTP = &h
	}
	if t.PubSub != nil {
		p := *t.PubSub
		p.Attributes = redactValues(p.Attributes)
		if viewer {
			p.Data, p.DataBase64 = redactPayload(p.Data, p.DataBase64), nil
		}
		t.PubSub = &p
	}
	return t
}

func redactValues(entries map[string]string) map[string]string {
	entries = maps.Clone(entries)
	for name := range entries {
		entries[name] = wire.Redacted
	}
	return entries
}

func redactPayload(text string, binary []byte) string {
	if len(text)+len(binary) == 0 {
		return ""
	}
	return wire.Redacted
}

const redactedQuery = "?" + wire.Redacted

func redactQuery(url string) string {
	if base, query := splitQuery(url); query != "" {
		return base + redactedQuery
	}
	return url
}

// splitQuery counts a fragment as part of the query.
func splitQuery(url string) (base, query string) {
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		return url[:i], url[i:]
	}
	return url, ""
}

// restore is the inverse of redact: it puts stored's values where t has the
// marker. Where stored has none it refuses, so the marker is never sent to a target.
func restore(t, stored target.Target) (target.Target, error) {
	var errs []error
	if t.HTTP != nil {
		h, was := *t.HTTP, cmp.Or(stored.HTTP, &target.HTTP{})
		h.Headers = maps.Clone(h.Headers)
		errs = append(errs,
			restoreValues("http.headers", h.Headers, was.Headers, strings.EqualFold),
			restoreQuery("http.url", &h.URL, was.URL),
			restorePayload("http.body", &h.Body, &h.BodyBase64, was.Body, was.BodyBase64))
		if h.OIDC != nil {
			h.OIDC = new(*h.OIDC)
			errs = append(errs, restoreQuery("http.oidc.audience", &h.OIDC.Audience, cmp.Or(was.OIDC, &target.OIDC{}).Audience))
		}
		t.HTTP = &h
	}
	if t.PubSub != nil {
		p, was := *t.PubSub, cmp.Or(stored.PubSub, &target.PubSub{})
		p.Attributes = maps.Clone(p.Attributes)
		errs = append(errs,
			restoreValues("pubsub.attributes", p.Attributes, was.Attributes, func(a, b string) bool { return a == b }),
			restorePayload("pubsub.data", &p.Data, &p.DataBase64, was.Data, was.DataBase64))
		t.PubSub = &p
	}
	return t, cmp.Or(errs...)
}

func errNothingToKeep(field string) error {
	return invalid.Field(field, "holds %s, but there is no stored value to keep", wire.Redacted)
}

func restoreValues(field string, entries, stored map[string]string, sameName func(a, b string) bool) error {
	storedNames := slices.Collect(maps.Keys(stored))
	for name, value := range entries {
		if value != wire.Redacted {
			continue
		}
		i := slices.IndexFunc(storedNames, func(other string) bool { return sameName(name, other) })
		if i < 0 {
			return errNothingToKeep(field + "." + name)
		}
		entries[name] = stored[storedNames[i]]
	}
	return nil
}

func restoreQuery(field string, url *string, stored string) error {
	base, redacted := strings.CutSuffix(*url, redactedQuery)
	if !redacted {
		return nil
	}
	_, query := splitQuery(stored)
	if query == "" {
		return errNothingToKeep(field)
	}
	*url = base + query
	return nil
}

func restorePayload(field string, text *string, binary *[]byte, storedText string, storedBinary []byte) error {
	switch {
	case *text != wire.Redacted:
	case len(*binary) > 0:
		*text = "" // a new binary payload beside the old marker
	case len(storedText)+len(storedBinary) == 0:
		return errNothingToKeep(field)
	default:
		*text, *binary = storedText, storedBinary
	}
	return nil
}
