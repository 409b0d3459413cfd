package console

import (
	"encoding/json"
	"net/http"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// settingsForm edits a pool or a tenant. They have no version, so the token is
// what the form showed, which must still hold when it comes back.
func settingsForm(v *visit, stored any, fields []field, patch func(submission) error) (*form, error) {
	f := &form{
		Title: "Settings", Intro: "A change applies from the next pick on, to waiting work too. An empty field takes its default.",
		Submit: "Save", Back: v.Home(), Tab: "/settings", Sections: []section{{Fields: append(fields, reasonField)}},
	}
	if err := f.fill(stored); err != nil {
		return nil, err
	}
	shown, err := json.Marshal(f.Values)
	f.Token = string(shown)
	f.submit = func(s submission) (string, error) {
		if s.token != string(shown) {
			return "", refusal(http.StatusPreconditionFailed, "someone changed the settings after this form was opened, so nothing was saved: open it again")
		}
		return v.Home() + "?done=saved", patch(s)
	}
	return f, err
}

func poolSettings(v *visit) (*form, error) {
	pool, err := v.api.Pool(v.ctx, v.Pool)
	if err != nil {
		return nil, err
	}
	return settingsForm(v, pool, []field{
		{Name: "slots", Label: "Slots", Kind: integerKind, Help: "How many attempts may be in flight."},
		{Name: "headroom", Label: "Headroom", Kind: numberKind, Help: "The fraction by which each tier's ceiling steps down."},
	}, func(s submission) error {
		_, err := v.api.PatchPool(v.ctx, v.Pool, s.edits, client.Because(s.reason))
		return err
	})
}

func tenantSettings(v *visit) (*form, error) {
	if err := v.offer(wire.Administrator); err != nil {
		return nil, err
	}
	tenant, err := v.api.Tenant(v.ctx, v.Tenant)
	if err != nil {
		return nil, err
	}
	return settingsForm(v, tenant, []field{
		{Name: "weight", Label: "Weight", Kind: numberKind, Help: "Its share, relative to the others in its pool."},
		{Name: "quotas.rate", Label: "Dispatches a second", Kind: numberKind, Help: "A raised weight may need a raised rate."},
		{Name: "quotas.in_flight", Label: "Attempts in flight", Kind: integerKind},
		{Name: "quotas.triggers", Label: "Active triggers", Kind: integerKind},
		{Name: "quotas.waiting", Label: "Waiting fires per lane", Kind: integerKind},
		{Name: "quotas.later", Label: "Jobs for later", Kind: integerKind},
		{Name: "quotas.backfill", Label: "Fires per backfill or redrive", Kind: integerKind},
	}, func(s submission) error {
		_, err := v.api.PatchTenant(v.ctx, v.Tenant, s.edits, client.Because(s.reason))
		return err
	})
}
