package delivery

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	// closeSlack allows for one lost packet, or a process that is slow to notice a close.
	closeSlack = 250 * time.Millisecond
	// maxHiddenRoundTrip is what a proxy may add to the round trip that connecting showed.
	maxHiddenRoundTrip = 250 * time.Millisecond
	// minIdleTimeout is less than any server allows an idle connection.
	minIdleTimeout = 100 * time.Millisecond
	answerJitter   = 5 * time.Millisecond
)

// unansweredError says that a connection ended before any of the response came.
type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

// pastUse is what a connection's earlier calls showed. It is zero for a new one.
type pastUse struct {
	ended time.Time
	// quickest is the shortest wait for a response's headers.
	quickest time.Duration
	hadBody  bool
}

func (u pastUse) with(req *http.Request, waited time.Duration) pastUse {
	if !u.ended.IsZero() {
		waited = min(waited, u.quickest)
	}
	return pastUse{ended: time.Now(), quickest: waited, hadBody: req.ContentLength > 0}
}

// missedHandler judges whether a request that was sent at a time, and has just
// got resp or err, failed through the connection's state and reached no handler.
//
// A close that crosses a request arrives within a round trip of its sending. So
// does that of a handler which crashes at once. Where nothing tells the two
// apart the request goes again, since delivery is at least once.
func (c *connection) missedHandler(req *http.Request, sent time.Time, resp *http.Response, err error) bool {
	if errors.Is(err, errNotTaken) || errors.Is(err, errWantsHTTP2) {
		return true
	}
	if c.use.ended.IsZero() {
		return false
	}
	waited, roundTrip := time.Since(sent), min(c.use.quickest, c.socket.setup+maxHiddenRoundTrip)
	prompt := waited <= roundTrip+closeSlack
	if err == nil {
		return prompt && resp.Close && c.use.explains(resp.StatusCode)
	}
	if _, unanswered := errors.AsType[unansweredError](err); !unanswered {
		return false
	}
	if !prompt {
		// A reset after a close is proof, unless a handler left a body unread.
		return errors.Is(err, io.EOF) && req.ContentLength == 0 && c.socket.wasReset(req.Context())
	}
	mayHaveTimedOut := sent.Sub(c.use.ended) >= minIdleTimeout
	soonerThanAnyAnswer := waited+answerJitter < roundTrip
	return mayHaveTimedOut || soonerThanAnyAnswer || c.socket.wasReset(req.Context())
}

// explains reports whether a server may close with a status because of what went
// before: the connection was idle too long, or a handler left a body unread, which
// the server then took for the start of this request.
func (u pastUse) explains(status int) bool {
	return status == http.StatusRequestTimeout ||
		u.hadBody && (status == http.StatusBadRequest || status == http.StatusNotImplemented)
}
