package target

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

// Grants are what an administrator bound to a tenant. The zero value allows
// public URLs only.
type Grants struct {
	ServiceAccounts []string `json:"service_accounts,omitempty" doc:"Service accounts whose ID tokens the tenant's targets may send."`
	Audiences       []string `json:"audiences,omitempty" doc:"Audiences of those tokens. An origin such as https://app.example.com covers every path under it."`
	Topics          []string `json:"topics,omitempty" doc:"Pub/Sub topics, as projects/PROJECT/topics/TOPIC."`
	Networks        []string `json:"networks,omitempty" doc:"Private address ranges, such as 10.8.0.0/16."`
}

// With returns g and the entries of more that it lacks. The order of g is kept,
// so adding nothing changes nothing.
func (g Grants) With(more Grants) Grants {
	add := func(list, entries []string) []string {
		list = slices.Clip(list)
		for _, entry := range entries {
			if !slices.Contains(list, entry) {
				list = append(list, entry)
			}
		}
		return list
	}
	return Grants{
		ServiceAccounts: add(g.ServiceAccounts, more.ServiceAccounts), Audiences: add(g.Audiences, more.Audiences),
		Topics: add(g.Topics, more.Topics), Networks: add(g.Networks, more.Networks),
	}
}

// Policy is what a deployment decides for all of its tenants. No tenant can use
// Fairlane's own accounts, audiences and topics, even with a grant.
type Policy struct {
	AllowLoopback bool // for local development
	OwnAccounts   []string
	OwnAudiences  []string // a URL here reserves its whole host
	OwnTopics     []string
}

const (
	maxGrants       = 100
	maxAudienceSize = 2048

	belongsToFairlane = "belongs to Fairlane itself and cannot be used by a tenant"
	notGranted        = "%q is not granted to this tenant: an administrator can add it to grants.%s"
)

// Google also accepts numbers for accounts and projects. These patterns refuse
// them, or a tenant could name one of Fairlane's own by its number.
var (
	accountPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,99}@[a-z0-9.-]{1,100}\.gserviceaccount\.com$`)
	topicPattern   = regexp.MustCompile(`^projects/[a-z][a-z0-9.:-]{0,99}/topics/[A-Za-z][A-Za-z0-9._~+%-]{2,254}$`)
)

// CheckGrants reports the first entry that cannot be granted. Fields are
// relative to the grants, such as "networks[0]".
func (p Policy) CheckGrants(g Grants) error {
	for _, list := range []struct {
		field   string
		entries []string
		check   func(string) error
	}{
		{"service_accounts", g.ServiceAccounts, p.checkAccount},
		{"audiences", g.Audiences, p.checkAudience},
		{"topics", g.Topics, p.checkTopic},
		{"networks", g.Networks, func(cidr string) error { _, err := parseNetwork(cidr); return err }},
	} {
		if len(list.entries) > maxGrants {
			return invalid.Field(list.field, "has %d entries; the limit is %d", len(list.entries), maxGrants)
		}
		for i, entry := range list.entries {
			if err := list.check(entry); err != nil {
				return invalid.Within(fmt.Sprintf("%s[%d]", list.field, i), err)
			}
		}
	}
	return nil
}

func (p Policy) checkAccount(account string) error {
	switch {
	case !accountPattern.MatchString(account):
		return invalid.Field("", "must be a service account's email in lower case, such as caller@PROJECT.iam.gserviceaccount.com")
	case slices.Contains(p.OwnAccounts, account):
		return invalid.Field("", belongsToFairlane)
	}
	return nil
}

func (p Policy) checkAudience(audience string) error {
	switch {
	case audience == "" || len(audience) > maxAudienceSize || !isVisibleASCII(audience):
		return invalid.Field("", "must be 1 to %d printable ASCII characters without spaces", maxAudienceSize)
	case p.ownsAudience(audience):
		return invalid.Field("", belongsToFairlane)
	}
	return nil
}

func (p Policy) checkTopic(topic string) error {
	switch {
	case !topicPattern.MatchString(topic):
		return invalid.Field("", "must be projects/PROJECT/topics/TOPIC, with the project's ID and not its number")
	case slices.Contains(p.OwnTopics, topic):
		return invalid.Field("", belongsToFairlane)
	}
	return nil
}

func (p Policy) ownsAudience(audience string) bool {
	site := siteOf(audience)
	return slices.ContainsFunc(p.OwnAudiences, func(own string) bool { return siteOf(own) == site })
}

// siteOf gives every spelling of a URL's host and port the same text:
// https://API.example.:443/x becomes api.example. Text that is no URL counts as a host.
func siteOf(audience string) string {
	u, err := url.Parse(audience)
	if err != nil || u.Host == "" {
		return canonicalHost(audience)
	}
	if port := strings.TrimLeft(u.Port(), "0"); port != "" && port != "80" && port != "443" {
		return canonicalHost(u.Hostname()) + ":" + port
	}
	return canonicalHost(u.Hostname())
}

// originOf returns scheme://host, or nothing when audience is not a plain URL.
func originOf(audience string) string {
	u, err := url.Parse(audience)
	if err != nil || u.Host == "" || u.User != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

func canonicalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func isVisibleASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
