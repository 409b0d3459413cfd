package delivery

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	alpnHTTP1 = "http/1.1"
	alpnHTTP2 = "h2"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func routeTo(u *url.URL, networks []string) (route, error) {
	address, err := httpguts.PunycodeHostPort(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])))
	return route{networks: strings.Join(networks, " "), scheme: u.Scheme, address: address}, err
}

// connect opens a connection. With TLS the handshake decides the protocol. Without,
// it is HTTP/1.1 unless knownHTTP2 says that the server has asked for HTTP/2.
func (c *Caller) connect(ctx context.Context, r route, knownHTTP2 bool) (*connection, error) {
	open := c.dial
	if r.scheme == "https" {
		open = c.dialTLS
	}
	s, err := open(ctx, r)
	if err != nil {
		return nil, err
	}
	if secured, ok := s.Conn.(*tls.Conn); ok {
		knownHTTP2 = secured.ConnectionState().NegotiatedProtocol == alpnHTTP2
	}
	conn := &connection{route: r, socket: s}
	if !knownHTTP2 {
		conn.protocol = newHTTP1(s)
		return conn, nil
	}
	defer context.AfterFunc(ctx, conn.close)()
	if conn.protocol, err = newHTTP2(ctx, s, r.address); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (c *Caller) dial(ctx context.Context, r route) (*socket, error) {
	began := time.Now()
	tcp, err := c.dialGuarded(ctx, r)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: tcp, tcp: tcp, connectTime: time.Since(began)}, nil
}

// dialTLS first offers only HTTP/1.1, since most servers would prefer HTTP/2, which
// loses the case of header names. If the server does not choose it, a second
// handshake offers both, as do all later ones on that route.
func (c *Caller) dialTLS(ctx context.Context, r route) (*socket, error) {
	if _, remembered := c.offerHTTP2.Get(r); !remembered {
		s, chosen, err := c.handshake(ctx, r, alpnHTTP1)
		if chosen == alpnHTTP1 || err != nil && !refusedHandshake(err) {
			return s, err
		}
		if s != nil {
			_ = s.Close() // nothing was sent on it
		}
	}
	s, _, err := c.handshake(ctx, r, alpnHTTP1, alpnHTTP2)
	if err == nil {
		c.offerHTTP2.Add(r, struct{}{})
	}
	return s, err
}

// refusedHandshake reports whether the server sent an alert or hung up.
func refusedHandshake(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" || errors.Is(err, io.EOF)
}

func (c *Caller) handshake(ctx context.Context, r route, offer ...string) (s *socket, chosen string, err error) {
	began := time.Now()
	if s, err = c.dial(ctx, r); err != nil {
		return nil, "", err
	}
	host, _, _ := net.SplitHostPort(r.address) // dial has checked it
	secured := tls.Client(s.tcp, &tls.Config{ServerName: host, NextProtos: offer, RootCAs: c.options.Roots})
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = s.Close() // the handshake's error says more
		return nil, "", err
	}
	s.Conn, s.connectTime = secured, time.Since(began)
	return s, secured.ConnectionState().NegotiatedProtocol, nil
}
