// Package target describes what a fire calls, decides whether a tenant may call
// it, and makes the call.
package target

import (
	"maps"
	"net/http"
	"strings"
)

// Target is what a fire calls. Exactly one field is set.
type Target struct {
	HTTP   *HTTP   `json:"http,omitempty" doc:"Call a URL. Set this or pubsub."`
	PubSub *PubSub `json:"pubsub,omitempty" doc:"Publish a message. Set this or http."`
}

// HTTP is one request. Redirects are never followed.
type HTTP struct {
	URL          string            `json:"url" doc:"An http or https URL, without a user name or password." example:"https://example.com/report"`
	Method       string            `json:"method,omitempty" doc:"POST (the default), GET, HEAD, PUT, PATCH, DELETE or OPTIONS."`
	Headers      map[string]string `json:"headers,omitempty" doc:"Extra request headers."`
	Body         string            `json:"body,omitempty" doc:"A text body of up to 1 MiB, sent byte for byte."`
	BodyBase64   []byte            `json:"body_base64,omitempty" doc:"A binary body, in place of body."`
	OIDC         *OIDC             `json:"oidc,omitempty" doc:"Send a Google ID token in the Authorization header."`
	SchedulerJob string            `json:"cloud_scheduler_job,omitempty" doc:"Also send the X-CloudScheduler headers, as Cloud Scheduler would for a job of this name."`
}

// OIDC asks for a Google ID token on each call.
type OIDC struct {
	ServiceAccount string `json:"service_account" doc:"The email of a service account granted to the tenant."`
	Audience       string `json:"audience,omitempty" doc:"An audience granted to the tenant. The default is the URL without its query."`
}

// PubSub is one message.
type PubSub struct {
	Topic      string            `json:"topic" doc:"A topic granted to the tenant, as projects/PROJECT/topics/TOPIC."`
	Data       string            `json:"data,omitempty" doc:"Text data of up to 1 MiB."`
	DataBase64 []byte            `json:"data_base64,omitempty" doc:"Binary data, in place of data."`
	Attributes map[string]string `json:"attributes,omitempty" doc:"Extra message attributes."`
}

// WithPayload returns a copy of t that delivers json in place of its own body
// or data. A method that cannot carry a body becomes POST.
func (t Target) WithPayload(json []byte) Target {
	if t.HTTP != nil {
		h := *t.HTTP
		h.Body, h.BodyBase64 = string(json), nil
		h.Headers = withEntry(h.Headers, "Content-Type", jsonType)
		if !carriesBody(h.method()) {
			h.Method = http.MethodPost
		}
		t.HTTP = &h
	}
	if t.PubSub != nil {
		p := *t.PubSub
		p.Data, p.DataBase64 = string(json), nil
		p.Attributes = withEntry(p.Attributes, "content-type", jsonType)
		t.PubSub = &p
	}
	return t
}

const jsonType = "application/json"

// withEntry copies entries, replacing name however it was capitalised.
func withEntry(entries map[string]string, name, value string) map[string]string {
	copied := make(map[string]string, len(entries)+1)
	maps.Copy(copied, entries)
	maps.DeleteFunc(copied, func(key, _ string) bool { return strings.EqualFold(key, name) })
	copied[name] = value
	return copied
}

func (h *HTTP) method() string {
	if h.Method == "" {
		return http.MethodPost
	}
	return h.Method
}

func (h *HTTP) audience() string {
	if h.OIDC.Audience != "" {
		return h.OIDC.Audience
	}
	if end := strings.IndexAny(h.URL, "?#"); end >= 0 {
		return h.URL[:end]
	}
	return h.URL
}

func carriesBody(method string) bool {
	return method != http.MethodGet && method != http.MethodHead
}

func payload(text string, binary []byte) []byte {
	if len(binary) > 0 {
		return binary
	}
	return []byte(text)
}
