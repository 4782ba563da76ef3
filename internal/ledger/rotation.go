package ledger

import (
	"context"

	"github.com/writ-dev/writ/internal/core/record"
)

// Endorsements returns what joins each signing key to the one before it. Nothing has verified them.
func (l *Ledger) Endorsements(ctx context.Context) ([]record.Endorsement, error) {
	return view(ctx, l, func(tx *Tx) ([]record.Endorsement, error) {
		return all(tx, `SELECT value FROM meta WHERE name LIKE 'endorsement %' ORDER BY name`, nil, dataColumn[record.Endorsement])
	})
}

// PublicKeys returns the keys that verify whatever was read before the call,
// since an endorsement is stored before its key signs anything.
func (l *Ledger) PublicKeys(ctx context.Context) (record.PublicKeys, error) {
	endorsements, err := l.Endorsements(ctx)
	return l.keys.Public().With(endorsements), err
}
