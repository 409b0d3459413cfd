package delivery

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"
)

// Resolver finds a host's addresses. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dialer connects to an address that passed the guard. *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// connectTimeout bounds each lookup, connection and TLS handshake, so that one
// dead address leaves time for the next.
const connectTimeout = 10 * time.Second

// dialGuarded connects to a route's address, if its tenant may reach it. It
// resolves the name once and dials the very addresses that it checked, so a DNS
// answer cannot change in between.
func (c *Caller) dialGuarded(ctx context.Context, r route) (net.Conn, error) {
	host, port, err := net.SplitHostPort(r.address)
	if err != nil {
		return nil, err
	}
	addrs, err := c.resolve(ctx, host, strings.Fields(r.networks))
	if err != nil {
		return nil, err
	}
	err = &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	for _, addr := range addrs {
		var conn net.Conn
		dialCtx, cancel := context.WithTimeout(ctx, connectTimeout)
		conn, err = c.options.Dialer.DialContext(dialCtx, "tcp", net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (c *Caller) resolve(ctx context.Context, host string, networks []string) ([]netip.Addr, error) {
	if err := c.options.Policy.CheckHost(host, networks); err != nil {
		return nil, err
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addrs, err := c.options.Resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	return addrs, c.options.Policy.CheckHost(host, networks, addrs...)
}
