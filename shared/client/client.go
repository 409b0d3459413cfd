// Package client calls Fairlane's REST API. Its types are those of package wire,
// and a refusal is a *wire.Problem. Package receiver is the other half: what a
// target needs.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-querystring/query"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Client is safe for concurrent use.
type Client struct {
	// URL is where Fairlane listens, without /v1.
	URL string
	// Key is an API key or a Google ID token.
	Key string
	// HTTP defaults to http.DefaultClient.
	HTTP *http.Client
	// Patience is how long a call waits and tries again when it gets 429, which
	// always means that nothing was changed.
	Patience time.Duration
	// BusyPatience, if longer, applies to a 429 that names no quota: the server
	// is short of memory, or the caller is past its request rate.
	BusyPatience time.Duration
}

// New returns a client that waits out the request rate limit and a busy server.
func New(url, key string) *Client {
	return &Client{URL: url, Key: key, Patience: 3 * time.Second, BusyPatience: time.Minute}
}

// StatusOf returns the HTTP status of a refusal, and 0 for any other error.
func StatusOf(err error) int {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Status
	}
	return 0
}

// Option adds to a request that changes something.
type Option func(*request)

// Because gives the reason that the audit log keeps.
func Because(reason string) Option { return func(r *request) { r.reason = reason } }

// IfVersion refuses the change, with 412, unless the trigger is at this version.
func IfVersion(version int64) Option {
	return func(r *request) { r.header.Set("If-Match", `"`+strconv.FormatInt(version, 10)+`"`) }
}

// IfNew refuses, with 412, to replace a trigger.
func IfNew() Option { return func(r *request) { r.header.Set("If-None-Match", "*") } }

// Idempotent makes a repeat of a run, submission, backfill or redrive return the first one's result.
func Idempotent(key string) Option {
	return func(r *request) {
		if key != "" {
			r.header.Set("Idempotency-Key", key)
		}
	}
}

type request struct {
	method, path string
	query, body  any // anything that can be encoded
	header       http.Header
	reason       string
}

// path fills each {} of a pattern with one escaped name.
func path(pattern string, names ...string) string {
	for _, name := range names {
		// An empty name or a dot would change which route is meant.
		if strings.Trim(name, ".") == "" {
			name = "(" + name + ")"
		}
		pattern = strings.Replace(pattern, "{}", url.PathEscape(name), 1)
	}
	return pattern
}

func get[T any](ctx context.Context, c *Client, path string, query any) (T, error) {
	return send[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

// change sends a request whose reason, if it is not in the body, goes in the query.
func change[T any](ctx context.Context, c *Client, method, path string, body any, options []Option) (T, error) {
	r := request{method: method, path: path, body: body, header: http.Header{}}
	for _, apply := range options {
		apply(&r)
	}
	r.query = struct {
		Reason string `url:"reason,omitempty"`
	}{r.reason}
	return send[T](ctx, c, r)
}

// act posts an action whose body is only its reason.
func act[T any](ctx context.Context, c *Client, path string, options []Option) (T, error) {
	r := request{method: http.MethodPost, path: path, header: http.Header{}}
	for _, apply := range options {
		apply(&r)
	}
	r.body = wire.Why{Reason: r.reason}
	return send[T](ctx, c, r)
}

type nothing struct{}

func done(_ nothing, err error) error { return err }

func send[T any](ctx context.Context, c *Client, r request) (reply T, err error) {
	address := strings.TrimSuffix(c.URL, "/") + "/v1" + r.path
	values, err := query.Values(r.query)
	if err != nil {
		return reply, err
	}
	if len(values) > 0 {
		address += "?" + values.Encode()
	}
	var body []byte
	if r.body != nil {
		if body, err = wire.Encode(r.body); err != nil {
			return reply, err
		}
	}
	for waited := time.Duration(0); ; {
		req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(body))
		if err != nil {
			return reply, err
		}
		for name := range r.header {
			req.Header.Set(name, r.header.Get(name))
		}
		req.Header.Set("Authorization", "Bearer "+c.Key)
		req.Header.Set("Content-Type", "application/json")
		wait, err := c.exchange(req, &reply)
		if waited += wait; wait == 0 || waited > c.patienceFor(err) {
			return reply, err
		}
		if span.Sleep(ctx, wait) != nil {
			return reply, errors.Join(err, ctx.Err())
		}
	}
}

func (c *Client) patienceFor(refusal error) time.Duration {
	if problem, ok := errors.AsType[*wire.Problem](refusal); ok && problem.Limit == 0 {
		return max(c.Patience, c.BusyPatience)
	}
	return c.Patience
}

// exchange makes one request. After a 429 it also returns how long to wait.
func (c *Client) exchange(req *http.Request, reply any) (time.Duration, error) {
	resp, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	switch {
	case err != nil || resp.StatusCode == http.StatusNoContent:
		return 0, err
	case resp.StatusCode/100 == 2:
		if err := json.Unmarshal(text, reply); err != nil {
			return 0, fmt.Errorf("%s did not answer as Fairlane does: %w", c.URL, err)
		}
		return 0, nil
	}
	problem := &wire.Problem{}
	if json.Unmarshal(text, problem) != nil || problem.Detail == "" { // from a proxy, perhaps
		problem = &wire.Problem{Title: http.StatusText(resp.StatusCode), Detail: c.URL + " answered " + resp.Status}
	}
	problem.Status = resp.StatusCode
	if resp.StatusCode != http.StatusTooManyRequests {
		return 0, problem
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return time.Duration(max(seconds, 1)) * time.Second, problem
}

// Page selects a page of a list. The zero value is the first, of 100 items.
type Page struct {
	Cursor string `url:"cursor,omitempty"`
	Limit  int    `url:"limit,omitempty"`
}

// Period is the times from From up to, but not including, To. Either may be zero.
type Period struct{ From, To time.Time }

// EncodeValues implements query.Encoder.
func (p Period) EncodeValues(_ string, v *url.Values) error {
	for name, t := range map[string]time.Time{"from": p.From, "to": p.To} {
		if !t.IsZero() {
			v.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	return nil
}

// All yields the items of every page of a list, and ends at the first error.
func All[T any](list func(Page) (wire.List[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := (Page{Limit: 500}); ; {
			l, err := list(page)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range l.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Cursor = l.Next; l.Next == "" {
				return
			}
		}
	}
}

// Collect returns the items of every page of a list.
func Collect[T any](list func(Page) (wire.List[T], error)) (items []T, err error) {
	for item, err := range All(list) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
