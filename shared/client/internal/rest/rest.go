// Package rest sends one request to Fairlane's API, and waits out a 429. It is
// apart from package client so that package receiver, which makes only two
// requests, does not compile the library that encodes the others' queries.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Client has the fields of client.Client, which explains them.
type Client struct {
	URL, Key               string
	HTTP                   *http.Client
	Patience, BusyPatience time.Duration
}

// New returns a client with the default waits.
func New(url, key string) *Client {
	return &Client{URL: url, Key: key, Patience: 3 * time.Second, BusyPatience: time.Minute}
}

// Send sends body, unless it is nil, as JSON, and decodes the reply. path is
// relative to /v1, and may have a query. A refusal is a *wire.Problem.
func Send[T any](ctx context.Context, c *Client, method, path string, header http.Header, body any) (reply T, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = wire.Encode(body); err != nil {
			return reply, err
		}
	}
	for waited := time.Duration(0); ; {
		req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+"/v1"+path, bytes.NewReader(encoded))
		if err != nil {
			return reply, err
		}
		maps.Copy(req.Header, header)
		req.Header.Set("Authorization", "Bearer "+c.Key)
		req.Header.Set("Content-Type", "application/json")
		wait, err := c.sendOnce(req, &reply)
		if waited += wait; wait == 0 || waited > c.longestWaitAfter(err) {
			return reply, err
		}
		if span.Sleep(ctx, wait) != nil {
			return reply, errors.Join(err, ctx.Err())
		}
	}
}

func (c *Client) longestWaitAfter(refusal error) time.Duration {
	if problem, ok := errors.AsType[*wire.Problem](refusal); ok && problem.Limit == 0 {
		return max(c.Patience, c.BusyPatience)
	}
	return c.Patience
}

// sendOnce also returns how long to wait before trying again, which is zero except after a 429.
func (c *Client) sendOnce(req *http.Request, reply any) (time.Duration, error) {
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
