package target

import (
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxIdleConnections    = 4096
	maxIdlePerHost        = 2048
	idleTimeout           = 90 * time.Second
	maxResponseHeaderSize = 64 << 10
	maxPrivatePools       = 256
)

// transports keeps a connection pool for each set of granted networks. The
// guard runs only when dialling, so a shared pool would hand one tenant's
// private connection to another.
type transports struct {
	options Options
	public  *http.Transport
	private *lru.Cache[string, *http.Transport]
}

func newTransports(options Options) *transports {
	t := &transports{options: options}
	t.public = t.build(nil)
	// The only error is for a size below one.
	t.private, _ = lru.NewWithEvict(maxPrivatePools, func(_ string, old *http.Transport) { old.CloseIdleConnections() })
	return t
}

func (t *transports) reaching(networks []string) *http.Transport {
	if len(networks) == 0 {
		return t.public
	}
	key := strings.Join(networks, " ")
	if transport, ok := t.private.Get(key); ok {
		return transport
	}
	fresh := t.build(networks)
	if raced, ok, _ := t.private.PeekOrAdd(key, fresh); ok {
		return raced
	}
	return fresh
}

// build speaks HTTP/1.1 only. Go's HTTP/2 client resends some requests by
// itself, and would put many tenants' calls behind one connection's fate.
func (t *transports) build(networks []string) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		DialContext:            guardedDialer{t.options.Policy.guardFor(networks), t.options.Resolver, t.options.Dialer}.DialContext,
		Protocols:              &protocols,
		DisableCompression:     true,
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConns:           maxIdleConnections,
		MaxIdleConnsPerHost:    maxIdlePerHost,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxResponseHeaderSize,
	}
}

func (t *transports) closeIdle() {
	t.public.CloseIdleConnections()
	t.private.Purge()
}
