package manifest

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// anyServer allows what the most lenient server does. The server has the last word.
var anyServer = target.Policy{AllowLoopback: true}

// check finds what no server would accept. It passes over fields that could not
// be read, whose zero values would only cause further complaints.
func (c *Config) check(ps *problems) {
	for _, p := range c.Pools {
		if !p.unread("name") && p.Name != "" {
			ps.note(&p.Source, wire.CheckPoolName("name", p.Name))
		}
	}
	for _, t := range c.Tenants {
		if t.file == "" {
			continue
		}
		if !t.unread("name") && t.fields[0].path != "" {
			ps.note(&t.Source, fire.CheckName("name", t.Name))
		}
		var grants *target.Grants
		if !t.unread("grants", "members") {
			ps.note(&t.Source, t.CheckMembers())
			err := invalid.Within("grants", anyServer.CheckGrants(t.Grants))
			if ps.note(&t.Source, err); err == nil && t.hasSettings() {
				grants = new(withGrants(t.Grants, t.Needs.Grants))
			}
		}
		for _, trigger := range t.Triggers {
			if ps.full() {
				return
			}
			ps.note(&trigger.Source, trigger.Check(grants)...)
		}
	}
}

// Ambiguities reports the cron expressions that a server takes only from a
// trigger that has them already.
func (c *Config) Ambiguities() error {
	var found problems
	for _, t := range c.Tenants {
		for _, trigger := range t.Triggers {
			found.note(&trigger.Source, trigger.CheckUnambiguous(schedule.Spec{}))
		}
	}
	return found.err()
}

// Check returns what is wrong with a trigger. Nil grants are not known yet, and
// are taken to cover it.
func (t Trigger) Check(grants *target.Grants) (errs []error) {
	if len(t.fields) > 0 && t.fields[0].path == "" {
		return nil // not even a mapping
	}
	add := func(err error, fields ...string) {
		if err != nil && !t.unread(fields...) {
			errs = append(errs, err)
		}
	}
	add(fire.CheckName("name", t.Name), "name")
	for err, fields := range t.Problems {
		add(err, fields...)
	}
	for field, to := range t.Targets {
		add(invalid.Within(field, checkTarget(to, grants)), field)
	}
	return errs
}

func checkTarget(to target.Target, grants *target.Grants) error {
	if h := to.HTTP; h != nil && h.OIDC != nil && strings.Contains(cmp.Or(h.OIDC.Audience, h.URL), wire.Redacted) {
		grants = nil // only the server knows the audience
	}
	if grants == nil {
		grants = new(Needs(to))
	}
	return anyServer.Check(to, *grants)
}

// Needs returns the account, audience, topic and private address that a target must be granted.
func Needs(to target.Target) (needs target.Grants) {
	if to.PubSub != nil {
		needs.Topics = []string{to.PubSub.Topic}
	}
	if to.HTTP != nil {
		needs.Networks = privateHost(to.HTTP.URL)
	}
	if h := to.HTTP; h != nil && h.OIDC != nil {
		audience := h.OIDC.Audience
		if audience == "" {
			audience = h.URL
		}
		if u, err := url.Parse(audience); err == nil && u.Host != "" && u.User == nil {
			audience = u.Scheme + "://" + u.Host
		}
		needs.ServiceAccounts, needs.Audiences = []string{h.OIDC.ServiceAccount}, []string{audience}
	}
	return needs
}

// privateHost returns the URL's address as a range, if that can be granted.
func privateHost(rawURL string) []string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil
	}
	address, err := netip.ParseAddr(u.Hostname())
	networks := []string{netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()).String()}
	if err != nil || anyServer.CheckGrants(target.Grants{Networks: networks}) != nil {
		return nil
	}
	return networks
}
