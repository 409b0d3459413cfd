package target

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"code.dny.dev/ssrf"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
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

var (
	publicOnly = ssrf.New()

	privateRanges = []netip.Prefix{
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("fc00::/7"),
	}
	// The IPv6 metadata addresses of Google and AWS lie inside a private range.
	privateMetadata = []netip.Addr{netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("fd00:ec2::254")}
	metadataNames   = []string{"metadata", "metadata.goog", "metadata.google.internal"}
)

// parseNetwork accepts only a range that can be granted.
func parseNetwork(cidr string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(cidr)
	switch {
	case err != nil:
		return network, invalid.Field("", "must be a range such as 10.8.0.0/16")
	case network != network.Masked():
		return network, invalid.Field("", "has bits set past its prefix: the range is %s", network.Masked())
	case !slices.ContainsFunc(privateRanges, func(private netip.Prefix) bool {
		return private.Contains(network.Addr()) && private.Bits() <= network.Bits()
	}):
		return network, invalid.Field("", "must lie inside one of the private ranges %v", privateRanges)
	case slices.ContainsFunc(privateMetadata, network.Contains):
		return network, invalid.Field("", "includes a metadata server's address: grant a narrower range")
	}
	return network, nil
}

// guard decides which addresses one tenant can reach.
type guard struct {
	allowLoopback bool
	networks      []netip.Prefix
}

func (p Policy) guardFor(networks []string) guard {
	g := guard{allowLoopback: p.AllowLoopback}
	for _, cidr := range networks {
		if network, err := parseNetwork(cidr); err == nil {
			g.networks = append(g.networks, network)
		}
	}
	return g
}

// forbiddenError names the host as the tenant wrote it, and never what it
// resolved to, which would map the deployment's private DNS.
type forbiddenError struct{ host string }

func (e forbiddenError) Error() string {
	return e.host + " is not a public address, nor inside a private range in the tenant's grants.networks"
}

func (g guard) allows(addr netip.Addr) bool {
	addr = addr.Unmap()
	if addr.IsLoopback() {
		return g.allowLoopback
	}
	return addr.IsValid() && publicOnly.SafeAddr(addr) == nil ||
		slices.ContainsFunc(g.networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// checkHost refuses what can be judged without a lookup.
func (g guard) checkHost(host string) error {
	name := hostName(host)
	addr, err := netip.ParseAddr(name)
	isLoopbackName := name == "localhost" || strings.HasSuffix(name, ".localhost")
	if err == nil && !g.allows(addr) || isLoopbackName && !g.allowLoopback || slices.Contains(metadataNames, name) {
		return forbiddenError{host}
	}
	return nil
}

// guardedDialer resolves a name once and connects to the very addresses that
// it checked, so a DNS answer cannot change in between.
type guardedDialer struct {
	guard    guard
	resolver Resolver
	dialer   Dialer
}

func (d guardedDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := d.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	err = &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	for _, addr := range addrs {
		var conn net.Conn
		dialCtx, cancel := context.WithTimeout(ctx, connectTimeout)
		conn, err = d.dialer.DialContext(dialCtx, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// resolve refuses the whole name if any of its addresses is forbidden.
func (d guardedDialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if err := d.guard.checkHost(host); err != nil {
		return nil, err
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addrs, err := d.resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		if !d.guard.allows(addr) {
			return nil, forbiddenError{host}
		}
	}
	return addrs, nil
}
