package delivery

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	// closeSlack is how late a close may arrive: by one lost packet, or because this process is busy.
	closeSlack = 250 * time.Millisecond
	// maxHiddenRoundTrip is the most that a proxy, which accepts the connection itself,
	// is taken to add to the round trip that connecting measured.
	maxHiddenRoundTrip = 250 * time.Millisecond
	// minIdleTimeout is less than any server allows an idle connection.
	minIdleTimeout = 100 * time.Millisecond
	// answerJitter is how much sooner than its quickest so far a handler may answer.
	answerJitter = 5 * time.Millisecond
)

// unansweredError says that a connection ended before any of the response came.
type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

// earlierCalls is what a connection's earlier calls showed. It is zero for a new one.
type earlierCalls struct {
	lastEnded time.Time
	// quickest is the shortest wait for a response's headers.
	quickest    time.Duration
	lastHadBody bool
}

func (e earlierCalls) with(req *http.Request, waited time.Duration) earlierCalls {
	if !e.lastEnded.IsZero() {
		waited = min(waited, e.quickest)
	}
	return earlierCalls{lastEnded: time.Now(), quickest: waited, lastHadBody: req.ContentLength > 0}
}

// reachedNoHandler reports whether a request that has just got resp or err failed
// because of its connection, and so reached no handler.
//
// If a server closes an idle connection just as a request leaves, the close arrives
// within a round trip. So does the close of a handler that crashes at once. When
// nothing tells the two apart this says true, since delivery is at least once.
// docs/targets.md has the cases as a table.
func (c *connection) reachedNoHandler(req *http.Request, sent time.Time, resp *http.Response, err error) bool {
	if errors.Is(err, errNotTaken) || errors.Is(err, errWantsHTTP2) {
		return true
	}
	if c.earlier.lastEnded.IsZero() {
		return false // a new connection cannot have timed out
	}
	waited, roundTrip := time.Since(sent), min(c.earlier.quickest, c.socket.connectTime+maxHiddenRoundTrip)
	prompt := waited <= roundTrip+closeSlack
	if err == nil {
		return prompt && resp.Close && c.earlier.mayHaveCaused(resp.StatusCode)
	}
	if _, unanswered := errors.AsType[unansweredError](err); !unanswered {
		return false
	}
	if !prompt {
		// A reset proves that the request went unread. With a body it proves nothing,
		// since a handler may have run and left only the body unread.
		return errors.Is(err, io.EOF) && req.ContentLength == 0 && c.socket.wasReset(req.Context())
	}
	mayHaveTimedOut := sent.Sub(c.earlier.lastEnded) >= minIdleTimeout
	soonerThanAnyAnswer := waited+answerJitter < roundTrip
	return mayHaveTimedOut || soonerThanAnyAnswer || c.socket.wasReset(req.Context())
}

// mayHaveCaused reports whether a server may close with a status because of what went
// before: the connection was idle too long, or a handler left a body unread, which
// the server then took for the start of this request.
func (e earlierCalls) mayHaveCaused(status int) bool {
	return status == http.StatusRequestTimeout ||
		e.lastHadBody && (status == http.StatusBadRequest || status == http.StatusNotImplemented)
}
