package client

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Ledger accounts for all of a trigger's instants in a period. It takes a request
// for about every 50,000 fires.
func (c *Client) Ledger(ctx context.Context, tenant, name string, period Period) (wire.Ledger, error) {
	part, err := c.LedgerPart(ctx, tenant, name, period)
	if err != nil {
		return part, err
	}
	return c.CompleteLedger(ctx, tenant, part)
}

// Ledgers lists the ledgers of a tenant's triggers, each as whole as Ledger's.
func (c *Client) Ledgers(ctx context.Context, tenant string, period Period, page Page) (wire.List[wire.Ledger], error) {
	list, err := c.LedgerParts(ctx, tenant, period, page)
	for i := 0; i < len(list.Items) && err == nil; i++ {
		list.Items[i], err = c.CompleteLedger(ctx, tenant, list.Items[i])
	}
	return list, err
}

// LedgerPart is Ledger in one request. It may leave the earlier part Uncounted.
func (c *Client) LedgerPart(ctx context.Context, tenant, name string, period Period) (wire.Ledger, error) {
	return get[wire.Ledger](ctx, c, path("/tenants/{}/triggers/{}/ledger", tenant, name), selection{Period: period})
}

// LedgerParts is Ledgers in one request. Each may leave its earlier part Uncounted.
func (c *Client) LedgerParts(ctx context.Context, tenant string, period Period, page Page) (wire.List[wire.Ledger], error) {
	return get[wire.List[wire.Ledger]](ctx, c, path("/tenants/{}/ledger", tenant), selection{Period: period, Page: page})
}

// CompleteLedger adds to a ledger what it left Uncounted.
func (c *Client) CompleteLedger(ctx context.Context, tenant string, l wire.Ledger) (wire.Ledger, error) {
	for l.Uncounted != nil {
		rest, err := c.LedgerPart(ctx, tenant, l.Trigger, Period{From: l.Uncounted.From, To: l.Uncounted.To})
		if err != nil {
			return l, err
		}
		l.Add(rest)
	}
	return l, nil
}
