package ledger

import (
	"context"
	"errors"
	"math"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Verify checks every entry and payload of every chain, and the anchors. It returns how many entries there are.
func (l *Ledger) Verify(ctx context.Context) (entries int64, err error) {
	for tenant, chain := noTenant, ""; ; {
		err = l.View(ctx, func(tx *Tx) error {
			return tx.get(`SELECT tenant, chain FROM entries WHERE (tenant, chain) > ($1, $2) ORDER BY tenant, chain LIMIT 1`, args{tenant, chain}, &tenant, &chain)
		})
		if errors.Is(err, ErrNotFound) {
			return entries, l.CheckAnchors(ctx)
		}
		if err != nil {
			return entries, err
		}
		verifier := record.Verifier{Keys: l.keys.Public(), Tenant: tenant, Chain: chain}
		for entry, err := range l.chain(ctx, tenant, chain, 0, math.MaxInt64) {
			if err == nil {
				err = errors.Join(verifier.Next(entry), l.verifyPayload(ctx, entry))
			}
			if err != nil {
				return entries, err
			}
			entries++
		}
	}
}

func (l *Ledger) verifyPayload(ctx context.Context, entry record.Entry) error {
	if entry.PayloadHash == "" {
		return nil
	}
	salted, err := view(ctx, l, func(tx *Tx) ([]byte, error) { return tx.saltedPayload(entry.Tenant, entry.Chain, entry.Seq) })
	if errors.Is(err, replay.ErrMissing) {
		return nil
	}
	if err == nil {
		_, err = entry.Payload(salted)
	}
	return err
}
