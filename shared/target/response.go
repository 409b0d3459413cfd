package target

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	keptBodySize = 1 << 10
	// Reading a modest body to its end lets the connection be used again.
	drainedBodySize = 64 << 10
	// bodyWait is how long a body may hold a slot once the status is known.
	bodyWait = 500 * time.Millisecond

	maxRetryAfter = 365 * 24 * time.Hour
)

// readBodyStart returns what arrives of the body's first KiB. The status alone
// decides the outcome, so a body that breaks or never ends is no error.
func readBodyStart(resp *http.Response, abort func()) []byte {
	// After a 101 the body is the raw connection, which abort would not close.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	defer time.AfterFunc(bodyWait, abort).Stop()

	size := int64(keptBodySize)
	if resp.ContentLength > 0 {
		size = min(size, resp.ContentLength)
	}
	kept := make([]byte, size)
	n, err := io.ReadFull(resp.Body, kept)
	if err == nil && int64(n) != resp.ContentLength && resp.ContentLength <= drainedBodySize {
		_, _ = io.CopyN(io.Discard, resp.Body, drainedBodySize)
	}
	return kept[:n]
}

// retryAfter reads a number of seconds or an HTTP date. Anything else is zero.
func retryAfter(value string, now time.Time) time.Duration {
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// connectionFailure words the error itself wherever net/http would quote the
// peer, since a peer can echo the request with its query and headers.
func connectionFailure(err error) Result {
	if forbidden, ok := errors.AsType[forbiddenError](err); ok {
		return Result{Failure: Refused, Error: forbidden.Error()}
	}
	result := Result{Failure: Transport, Error: "the connection ended without a valid HTTP response"}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		result.Error = "looking up " + lookup.Name + " failed"
		if lookup.IsNotFound {
			result.Error += ": no such host"
		}
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		result.Error = op.Op + ": " + op.Err.Error()
	} else if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		result.Error = certificate.Error()
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		result.Error = "the server does not speak TLS"
	} else if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		result.Error = "connecting timed out"
	}
	return result
}
