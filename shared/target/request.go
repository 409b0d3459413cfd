package target

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

func (c *Caller) request(ctx context.Context, call *Call) Result {
	h := call.Target.HTTP
	var authorization string
	if h.OIDC != nil {
		if c.options.Tokens == nil {
			return Result{Failure: Refused, Error: "this installation cannot mint ID tokens"}
		}
		token, err := c.options.Tokens.IDToken(ctx, h.OIDC.ServiceAccount, h.audience())
		if err != nil {
			return Result{
				Failure: googleFailure(err, Ours),
				Error:   "minting an ID token for " + h.OIDC.ServiceAccount + " failed: " + googleCode(err).String(),
			}
		}
		authorization = "Bearer " + token
	}

	// The timeout starts here: waiting for a token is not the target's time.
	ctx, cancel := context.WithTimeoutCause(ctx, call.Timeout, errCallTimeout)
	defer cancel()
	req, err := newRequest(ctx, call, authorization, time.Now())
	if err != nil {
		return Result{Failure: Refused, Error: "the URL or method is not valid"}
	}
	// A bare round trip follows no redirect and keeps no cookie.
	resp, err := c.transports.reaching(call.Grants.Networks).RoundTrip(req)
	if err != nil {
		if ctx.Err() != nil {
			return interrupted(ctx, call)
		}
		return connectionFailure(err)
	}
	defer resp.Body.Close()
	return Result{
		Status:     resp.StatusCode,
		Body:       readBodyStart(resp, cancel),
		RetryAfter: retryAfter(resp.Header.Get("Retry-After"), time.Now()),
	}
}

func newRequest(ctx context.Context, call *Call, authorization string, now time.Time) (*http.Request, error) {
	h := call.Target.HTTP
	body := payload(h.Body, h.BodyBase64)
	req, err := http.NewRequestWithContext(ctx, h.method(), h.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}

	const otherFields = 6
	size := len(h.Headers) + identityFields + otherFields
	req.Header = make(http.Header, size)
	values := make([]string, 0, size) // one allocation for every header's value
	set := func(name, value string) {
		values = append(values, value)
		req.Header[name] = values[len(values)-1 : len(values) : len(values)]
	}

	set("User-Agent", "Fairlane")
	for name, value := range h.Headers {
		set(http.CanonicalHeaderKey(name), value)
	}
	if len(body) > 0 && req.Header["Content-Type"] == nil {
		set("Content-Type", defaultContentType(h, body))
	}
	if authorization != "" {
		set("Authorization", authorization)
	}
	for _, f := range call.identity(body, now) {
		if f.value != "" {
			set(f.name, f.value)
		}
	}
	if h.SchedulerJob != "" {
		set("X-CloudScheduler", "true")
		set("X-CloudScheduler-JobName", h.SchedulerJob)
		set("X-CloudScheduler-ScheduleTime", call.Instant.UTC().Format(time.RFC3339))
	}
	forbidReplay(req)
	return req, nil
}

// defaultContentType keeps Cloud Scheduler's default for jobs moved from it.
func defaultContentType(h *HTTP, body []byte) string {
	if h.SchedulerJob == "" && h.Body != "" && json.Valid(body) {
		return jsonType
	}
	return "application/octet-stream"
}

// forbidReplay stops net/http from sending a request again when a reused
// connection breaks, which the target would see as a repeat that no attempt
// accounts for. It does so for requests that it takes to be idempotent and
// whose body it can rewind.
func forbidReplay(req *http.Request) {
	// It looks for these only in canonical case.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if value, ok := req.Header[name]; ok {
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = value
		}
	}
	if !carriesBody(req.Method) || req.Method == http.MethodOptions {
		req.GetBody = nil
		if req.ContentLength == 0 {
			// An empty body that cannot be rewound, and leaves no trace on the wire.
			req.Body = io.NopCloser(strings.NewReader(""))
			req.TransferEncoding = []string{"identity"}
		}
	}
}
