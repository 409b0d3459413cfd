package delivery

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// bodyStartSize is enough of a body, compressed or in UTF-16, for the text that is searched.
const bodyStartSize = 2 * searchedSize

// answer is what came of a response. It is zero if no status did.
type answer struct {
	status    int
	header    http.Header
	bodyStart []byte
}

// readAnswer reads a response to its end, since a handler that still writes is
// still at work. It does not close the body, which would read on after an error.
func readAnswer(resp *http.Response) (answer, error) {
	start, err := io.ReadAll(io.LimitReader(resp.Body, bodyStartSize))
	if err == nil && len(start) == bodyStartSize {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	return answer{status: resp.StatusCode, header: resp.Header, bodyStart: start}, err
}

// result is an answer without the request's secrets.
func (a answer) result(sent *url.URL, secrets []field) Result {
	result := Result{Status: a.status, RetryAfter: retryAfter(a.header, time.Now())}
	text := bodyText(a.bodyStart, a.header)
	if location := a.header.Get("Location"); a.status/100 == 3 && location != "" {
		text = "Location: " + location + "\n" + text
		result.Error = "a redirect" + destination(sent, location, secrets) + " is not followed"
	}
	if text != "" {
		result.Body = []byte(redactQuotes(text, secrets, nil))
	}
	return result
}

// destination names only the origin of a redirect, since viewers and logs get it.
func destination(sent *url.URL, location string, secrets []field) string {
	to, err := sent.Parse(location)
	if err != nil || to.Host == "" || defaultPorts[to.Scheme] == "" {
		return ""
	}
	if to.Hostname() != sent.Hostname() {
		to.Host = redactQuotes(to.Host, append(secrets, field{"url", sent.RequestURI()}), nil)
	}
	return " to " + to.Scheme + "://" + to.Host
}

// connectionFailure words the error itself wherever net/http would quote the
// peer, since a peer can echo the request with its query and headers.
func connectionFailure(err error) Result {
	if forbidden, ok := errors.AsType[target.ForbiddenHostError](err); ok {
		return Result{Failure: Refused, Error: forbidden.Error()}
	}
	result := Result{Failure: Transport, Error: "the connection ended without a valid HTTP response"}
	if errors.Is(err, errHeadersTooLarge) || errors.Is(err, errNotTaken) {
		result.Error = err.Error()
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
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
