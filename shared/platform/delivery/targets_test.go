package delivery_test

import (
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const (
	account = "caller@acme.iam.gserviceaccount.com"
	topic   = "projects/acme/topics/reports"
)

func to(url string) target.Target { return httpTarget(target.HTTP{URL: url}) }

func httpTarget(h target.HTTP) target.Target { return target.Target{HTTP: &h} }

func pubSubTarget(m target.PubSub) target.Target { return target.Target{PubSub: &m} }

func withToken(url, account, audience string) target.Target {
	return httpTarget(target.HTTP{URL: url, OIDC: &target.OIDC{ServiceAccount: account, Audience: audience}})
}
