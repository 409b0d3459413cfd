package target

import (
	"net/netip"
	"slices"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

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

// networksFor returns the narrowest grant that reaches host, if that is a private address.
func networksFor(host string) []string {
	addr, _ := netip.ParseAddr(host) // a name gives a prefix that does not parse
	cidr := netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()).String()
	if _, err := parseNetwork(cidr); err != nil {
		return nil
	}
	return []string{cidr}
}

// ForbiddenHostError names the host as the tenant wrote it, and never what it
// resolved to, which would let a tenant map the deployment's private DNS.
type ForbiddenHostError struct{ Host string }

func (e ForbiddenHostError) Error() string {
	return e.Host + " is not a public address, nor inside a private range in the tenant's grants.networks"
}

// CheckHost returns a ForbiddenHostError unless a tenant that was granted these
// networks may call host. It looks nothing up, so whoever dials a name must check
// again with the addresses that it resolved to. One forbidden address refuses the name.
func (p Policy) CheckHost(host string, networks []string, resolved ...netip.Addr) error {
	forbidden := func(addr netip.Addr) bool { return !p.allows(addr.Unmap(), networks) }
	name := canonicalHost(host)
	literal, err := netip.ParseAddr(name)
	isLoopbackName := name == "localhost" || strings.HasSuffix(name, ".localhost")
	if err == nil && forbidden(literal) || isLoopbackName && !p.AllowLoopback ||
		slices.Contains(metadataNames, name) || slices.ContainsFunc(resolved, forbidden) {
		return ForbiddenHostError{host}
	}
	return nil
}

func (p Policy) allows(addr netip.Addr, networks []string) bool {
	if addr.IsLoopback() {
		return p.AllowLoopback
	}
	return addr.IsValid() && publicOnly.SafeAddr(addr) == nil || slices.ContainsFunc(networks, func(cidr string) bool {
		network, err := parseNetwork(cidr)
		return err == nil && network.Contains(addr)
	})
}
