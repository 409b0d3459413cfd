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

// Policy is the deployment's own rule. What it names as its own is never
// usable, even if granted.
type Policy struct {
	AllowLoopback bool
	OwnAccounts   []string
	OwnAudiences  []string // a URL here reserves its whole host
	OwnTopics     []string
}

const (
	maxGrants       = 100
	maxAudienceSize = 2048

	ours       = "belongs to Fairlane itself and cannot be used by a tenant"
	notGranted = "%q is not granted to this tenant: an administrator can add it to grants.%s"
)

// Google also accepts numbers for accounts and projects. These patterns leave
// them out, so that nothing of ours has a second spelling.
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

// authorize checks the identities that a target borrows. It runs when the
// target is saved and again on each call, since grants can be withdrawn.
func (p Policy) authorize(t Target, g Grants) error {
	switch {
	case (t.HTTP == nil) == (t.PubSub == nil):
		return invalid.Field("", "needs exactly one of http and pubsub")
	case t.PubSub != nil:
		return invalid.Within("pubsub.topic", p.authorizeTopic(t.PubSub.Topic, g))
	case t.HTTP.OIDC != nil:
		return invalid.Within("http", p.authorizeToken(t.HTTP, g))
	}
	return nil
}

func (p Policy) authorizeTopic(topic string, g Grants) error {
	if err := p.checkTopic(topic); err != nil {
		return err
	}
	if !slices.Contains(g.Topics, topic) {
		return invalid.Field("", notGranted, topic, "topics")
	}
	return nil
}

func (p Policy) authorizeToken(h *HTTP, g Grants) error {
	account, audience := h.OIDC.ServiceAccount, h.audience()
	if err := p.checkAccount(account); err != nil {
		return invalid.Within("oidc.service_account", err)
	}
	if !slices.Contains(g.ServiceAccounts, account) {
		return invalid.Field("oidc.service_account", notGranted, account, "service_accounts")
	}
	if p.ownsAudience(h.URL) {
		return invalid.Field("url", ours)
	}
	if err := p.checkAudience(audience); err != nil {
		return invalid.Within("oidc.audience", err)
	}
	origin := originOf(audience)
	if !slices.ContainsFunc(g.Audiences, func(granted string) bool {
		return granted == audience || origin != "" && strings.TrimSuffix(granted, "/") == origin
	}) {
		// Viewers read this error in an attempt whose grant was withdrawn.
		return invalid.Field("oidc.audience", notGranted, RedactURL(audience), "audiences")
	}
	return nil
}

func (p Policy) checkAccount(account string) error {
	switch {
	case !accountPattern.MatchString(account):
		return invalid.Field("", "must be a service account's email in lower case, such as caller@PROJECT.iam.gserviceaccount.com")
	case slices.Contains(p.OwnAccounts, account):
		return invalid.Field("", ours)
	}
	return nil
}

func (p Policy) checkAudience(audience string) error {
	switch {
	case audience == "" || len(audience) > maxAudienceSize || !isToken(audience):
		return invalid.Field("", "must be 1 to %d printable ASCII characters without spaces", maxAudienceSize)
	case p.ownsAudience(audience):
		return invalid.Field("", ours)
	}
	return nil
}

func (p Policy) checkTopic(topic string) error {
	switch {
	case !topicPattern.MatchString(topic):
		return invalid.Field("", "must be projects/PROJECT/topics/TOPIC, with the project's ID and not its number")
	case slices.Contains(p.OwnTopics, topic):
		return invalid.Field("", ours)
	}
	return nil
}

func (p Policy) ownsAudience(audience string) bool {
	site := siteOf(audience)
	return slices.ContainsFunc(p.OwnAudiences, func(own string) bool { return siteOf(own) == site })
}

// siteOf reduces all spellings of a URL's host to one. Other text is its own site.
func siteOf(audience string) string {
	u, err := url.Parse(audience)
	if err != nil || u.Host == "" {
		return hostName(audience)
	}
	if port := strings.TrimLeft(u.Port(), "0"); port != "" && port != "80" && port != "443" {
		return hostName(u.Hostname()) + ":" + port
	}
	return hostName(u.Hostname())
}

// originOf returns scheme://host, or nothing when audience is not a plain URL.
func originOf(audience string) string {
	u, err := url.Parse(audience)
	if err != nil || u.Host == "" || u.User != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

func hostName(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func isToken(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
