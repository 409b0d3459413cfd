package client

import (
	"net/http"
	"net/http/httptest"
)

// ForHandler returns a client that calls the API's handler directly, with no
// socket between them. A request's context reaches the handler.
func ForHandler(api http.Handler, key string) *Client {
	return &Client{URL: "http://fairlane", Key: key, HTTP: &http.Client{Transport: direct{api}}}
}

type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, r.WithContext(r.Context())) // a copy, since routing writes to it
	return recorder.Result(), nil
}
