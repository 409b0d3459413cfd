package target

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

// Redacted stands for a secret. Sent back in its place, it keeps the stored value.
const Redacted = "[redacted]"

const (
	redactedPath  = "/" + Redacted
	redactedQuery = "?" + Redacted
)

// WithoutCredentials is t as an editor may see it: without the values of its
// headers and attributes.
func (t Target) WithoutCredentials() Target {
	t = t.clone()
	if t.HTTP != nil {
		redactValues(t.HTTP.Headers)
	}
	if t.PubSub != nil {
		redactValues(t.PubSub.Attributes)
	}
	return t
}

// WithoutSecrets is t as a viewer may see it. It also lacks its body or data,
// and the path and query of its URL and audience.
func (t Target) WithoutSecrets() Target {
	t = t.WithoutCredentials()
	if h := t.HTTP; h != nil {
		h.URL = RedactURL(h.URL)
		redactPayload(&h.Body, &h.BodyBase64)
		if h.OIDC != nil {
			h.OIDC.Audience = RedactURL(h.OIDC.Audience)
		}
	}
	if p := t.PubSub; p != nil {
		redactPayload(&p.Data, &p.DataBase64)
	}
	return t
}

// RedactURL hides a URL's path and query, where webhooks keep their secrets:
// https://example.com/[redacted]?[redacted].
func RedactURL(url string) string {
	origin, path, query := splitURL(url)
	if len(path) > len("/") {
		path = redactedPath
	}
	if query != "" {
		query = redactedQuery
	}
	return origin + path + query
}

// splitURL cuts any text into three parts that add up to it. A fragment counts
// as part of the query.
func splitURL(url string) (origin, path, query string) {
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		url, query = url[:i], url[i:]
	}
	host := 0
	if slash := strings.Index(url, "/"); slash >= 0 && strings.HasPrefix(url[slash:], "//") {
		host = slash + len("//")
	}
	if i := strings.Index(url[host:], "/"); i >= 0 {
		return url[:host+i], url[host+i:], query
	}
	return url, "", query
}

func sameOrigin(a, b string) bool {
	originA, _, _ := splitURL(a)
	originB, _, _ := splitURL(b)
	return originA == originB
}

// clone copies all of t but the bytes of its payload.
func (t Target) clone() Target {
	if t.HTTP != nil {
		t.HTTP = new(*t.HTTP)
		t.HTTP.Headers = maps.Clone(t.HTTP.Headers)
		if t.HTTP.OIDC != nil {
			t.HTTP.OIDC = new(*t.HTTP.OIDC)
		}
	}
	if t.PubSub != nil {
		t.PubSub = new(*t.PubSub)
		t.PubSub.Attributes = maps.Clone(t.PubSub.Attributes)
	}
	return t
}

func redactValues(entries map[string]string) {
	for name := range entries {
		entries[name] = Redacted
	}
}

func redactPayload(text *string, binary *[]byte) {
	if len(*text)+len(*binary) > 0 {
		*text, *binary = Redacted, nil
	}
}

// Restore puts stored's values where t has Redacted. Where stored has none it
// refuses, so the marker is never sent to a target. It also refuses to keep a
// header or attribute for another origin or topic, where whoever made the change
// could read it.
func (t Target) Restore(stored Target) (Target, error) {
	var errs []error
	t = t.clone()
	if h := t.HTTP; h != nil {
		was := cmp.Or(stored.HTTP, &HTTP{})
		errs = append(errs,
			restoreValues("http.headers", h.Headers, was.Headers, strings.EqualFold, !sameOrigin(h.URL, was.URL)),
			restoreURL("http.url", &h.URL, was.URL),
			restorePayload("http.body", &h.Body, &h.BodyBase64, was.Body, was.BodyBase64))
		if h.OIDC != nil {
			errs = append(errs, restoreURL("http.oidc.audience", &h.OIDC.Audience, cmp.Or(was.OIDC, &OIDC{}).Audience))
		}
	}
	if p := t.PubSub; p != nil {
		was := cmp.Or(stored.PubSub, &PubSub{})
		errs = append(errs,
			restoreValues("pubsub.attributes", p.Attributes, was.Attributes, func(a, b string) bool { return a == b }, p.Topic != was.Topic),
			restorePayload("pubsub.data", &p.Data, &p.DataBase64, was.Data, was.DataBase64))
	}
	return t, cmp.Or(errs...)
}

func errNothingToKeep(field string) error {
	return invalid.Field(field, "holds %s, but there is no stored value to keep", Redacted)
}

func restoreValues(field string, entries, stored map[string]string, sameName func(a, b string) bool, moved bool) error {
	storedNames := slices.Collect(maps.Keys(stored))
	for name, value := range entries {
		if value != Redacted {
			continue
		}
		i := slices.IndexFunc(storedNames, func(other string) bool { return sameName(name, other) })
		if i < 0 {
			return errNothingToKeep(field + "." + name)
		}
		if moved {
			return invalid.Field(field+"."+name, "is not kept when the target's scheme, host, port or topic changes: give its value again, or remove it")
		}
		entries[name] = stored[storedNames[i]]
	}
	return nil
}

func restoreURL(field string, url *string, stored string) error {
	origin, path, query := splitURL(*url)
	_, storedPath, storedQuery := splitURL(stored)
	switch {
	case path == redactedPath && len(storedPath) <= len("/"), query == redactedQuery && storedQuery == "":
		return errNothingToKeep(field)
	case path != redactedPath && path != storedPath && strings.Contains(path, Redacted),
		query != redactedQuery && query != storedQuery && strings.Contains(query, Redacted):
		return invalid.Field(field, "may hold %s only as its whole path or its whole query", Redacted)
	}
	if path == redactedPath {
		path = storedPath
	}
	if query == redactedQuery {
		query = storedQuery
	}
	*url = origin + path + query
	return nil
}

func restorePayload(field string, text *string, binary *[]byte, storedText string, storedBinary []byte) error {
	switch {
	case *text != Redacted:
	case len(*binary) > 0:
		*text = "" // a new binary payload beside the old marker
	case len(storedText)+len(storedBinary) == 0:
		return errNothingToKeep(field)
	default:
		*text, *binary = storedText, storedBinary
	}
	return nil
}
