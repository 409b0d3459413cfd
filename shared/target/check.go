package target

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

const (
	maxPayloadSize = 1 << 20
	maxURLSize     = 4096
	maxHeaders     = 100
	maxHeadersSize = 32 << 10
	maxJobNameSize = 1024

	// Pub/Sub allows 100 attributes; the rest are kept for the fire's identity.
	maxAttributes         = 90
	maxAttributeNameSize  = 256
	maxAttributeValueSize = 1024
)

var (
	methods = []string{
		http.MethodPost, http.MethodGet, http.MethodHead, http.MethodPut,
		http.MethodPatch, http.MethodDelete, http.MethodOptions,
	}
	ourHeaderPrefixes = []string{"fairlane-", "webhook-", "x-cloudscheduler"}
	metadataHeaders   = []string{"metadata-flavor", "x-google-metadata-request"}
	framingHeaders    = []string{
		"connection", "content-length", "expect", "host", "keep-alive",
		"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
	}
	reservedAttributePrefixes = []string{"fairlane-", "webhook-", "goog"}
)

// Check reports the first reason why a tenant with these grants cannot use t.
// Fields are relative to the target, such as "http.url".
func (p Policy) Check(t Target, g Grants) error {
	var err error
	switch {
	case t.PubSub == nil && t.HTTP != nil:
		err = invalid.Within("http", p.checkHTTP(t.HTTP, g))
	case t.HTTP == nil && t.PubSub != nil:
		err = invalid.Within("pubsub", checkPubSub(t.PubSub))
	}
	if err != nil {
		return err
	}
	return p.authorize(t, g)
}

func (p Policy) checkHTTP(h *HTTP, g Grants) error {
	if err := p.checkURL(h.URL, g); err != nil {
		return invalid.Within("url", err)
	}
	if !slices.Contains(methods, h.method()) {
		return invalid.Field("method", "must be one of %s", strings.Join(methods, ", "))
	}
	if err := checkPayload("body", h.Body, h.BodyBase64); err != nil {
		return err
	}
	if !carriesBody(h.method()) && len(h.Body)+len(h.BodyBase64) > 0 {
		return invalid.Field("method", "%s cannot carry a body", h.Method)
	}
	if len(h.SchedulerJob) > maxJobNameSize || !isToken(h.SchedulerJob) {
		return invalid.Field("cloud_scheduler_job", "must be at most %d printable ASCII characters without spaces", maxJobNameSize)
	}
	return invalid.Within("headers", checkHeaders(h))
}

func (p Policy) checkURL(raw string, g Grants) error {
	if len(raw) > maxURLSize {
		return invalid.Field("", "is %d bytes long; the limit is %d", len(raw), maxURLSize)
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return invalid.Field("", "must be an absolute http or https URL, such as https://example.com/report")
	case u.User != nil:
		return invalid.Field("", "must not hold a user name or password: use an Authorization header")
	case strings.Contains(u.RawQuery, " "):
		return invalid.Field("", "has a space in its query: write it as %%20")
	}
	if u.Port() != "" {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return invalid.Field("", "needs a port from 1 to 65535")
		}
	}
	if err := p.guardFor(g.Networks).checkHost(u.Hostname()); err != nil {
		return invalid.Field("", "%v", err)
	}
	return nil
}

func checkPayload(field, text string, binary []byte) error {
	if len(binary) > 0 {
		if text != "" {
			return invalid.Field(field+"_base64", "cannot be set together with %s", field)
		}
		field += "_base64"
	}
	if size := len(text) + len(binary); size > maxPayloadSize {
		return invalid.Field(field, "is %d bytes long; the limit is %d", size, maxPayloadSize)
	}
	return nil
}

func checkHeaders(h *HTTP) error {
	if len(h.Headers) > maxHeaders {
		return invalid.Field("", "has %d entries; the limit is %d", len(h.Headers), maxHeaders)
	}
	size := 0
	for name, value := range h.Headers {
		size += len(name) + len(value)
	}
	if size > maxHeadersSize {
		return invalid.Field("", "hold %d bytes; the limit is %d", size, maxHeadersSize)
	}
	seen := make(map[string]bool, len(h.Headers))
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		lower := strings.ToLower(name)
		// CGI-style servers read an underscore as a hyphen.
		alias := strings.ReplaceAll(lower, "_", "-")
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return invalid.Field("", "%.80q is not a header name", name)
		case !httpguts.ValidHeaderFieldValue(h.Headers[name]):
			return invalid.Field(name, "must not hold line breaks or control characters")
		case seen[lower]:
			return invalid.Field(name, "is given twice: header names ignore case")
		case hasPrefix(alias, ourHeaderPrefixes), slices.Contains(framingHeaders, alias):
			return invalid.Field(name, "is reserved for Fairlane")
		case slices.Contains(metadataHeaders, alias):
			return invalid.Field(name, "is for metadata servers, which targets cannot call")
		case lower == "authorization" && h.OIDC != nil:
			return invalid.Field(name, "cannot be set together with oidc")
		}
		seen[lower] = true
	}
	return nil
}

func checkPubSub(m *PubSub) error {
	if err := checkPayload("data", m.Data, m.DataBase64); err != nil {
		return err
	}
	if len(m.Attributes) > maxAttributes {
		return invalid.Field("attributes", "has %d entries; the limit is %d", len(m.Attributes), maxAttributes)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
		switch {
		case name == "" || len(name) > maxAttributeNameSize:
			return invalid.Field("attributes", "names must be 1 to %d bytes long", maxAttributeNameSize)
		case hasPrefix(strings.ToLower(name), reservedAttributePrefixes):
			return invalid.Field("attributes."+name, "is reserved: names cannot start with %s", strings.Join(reservedAttributePrefixes, ", "))
		case len(m.Attributes[name]) > maxAttributeValueSize:
			return invalid.Field("attributes."+name, "is %d bytes long; the limit is %d", len(m.Attributes[name]), maxAttributeValueSize)
		}
	}
	return nil
}

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
