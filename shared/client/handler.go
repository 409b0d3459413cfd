package client

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
)

// ForHandler returns a client that calls the API's handler directly, with no
// socket between them. A request's context reaches the handler.
func ForHandler(api http.Handler, key string) *Client {
	return &Client{URL: "http://fairlane", Key: key, HTTP: &http.Client{Transport: handlerTransport{api}}}
}

// handlerTransport does without httptest's recorder, which programs should not have to link.
type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := &bufferedResponse{header: http.Header{}}
	t.ServeHTTP(w, r.WithContext(r.Context())) // a copy, since routing writes to it
	status := cmp.Or(w.status, http.StatusOK)
	return &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)), Header: w.header,
		ContentLength: -1, Body: io.NopCloser(&w.body),
	}, nil
}

type bufferedResponse struct {
	body   bytes.Buffer
	header http.Header
	status int
}

func (w *bufferedResponse) Header() http.Header { return w.header }

func (w *bufferedResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}

// WriteHeader keeps the first status, as a server does.
func (w *bufferedResponse) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }
