package ledger

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"

	"github.com/writ-dev/writ/internal/core/record"
)

// endorsementName is what the Secret of a later signing key holds beside SigningKeyName.
const endorsementName = "endorsement.json"

// NextKey makes the data of a Secret with a new signing key, which the one in previous endorses. It also returns that key's id.
func NextKey(previous map[string][]byte) (data map[string][]byte, id string, err error) {
	retiring, err := parseSigningKey(previous)
	if err != nil {
		return nil, "", err
	}
	next, data := newSigningKey(), map[string][]byte{}
	endorsement := record.Endorse(retiring, next)
	if data[SigningKeyName], err = encodeSigningKey(next); err == nil {
		data[endorsementName], err = json.Marshal(endorsement)
	}
	return data, record.KeyID(endorsement.Next), err
}

// UseKeys has the last of these keys sign from now on. Each is what NextKey made of the one before it.
// It may be called again and again, and then puts back the endorsements that a restored database lacks.
func (l *Ledger) UseKeys(ctx context.Context, later []map[string][]byte) error {
	if len(later) == 0 {
		return nil
	}
	var signing ed25519.PrivateKey
	endorsements := make([]record.Endorsement, len(later))
	for i, data := range later {
		var err error
		if signing, err = parseSigningKey(data); err != nil {
			return err
		}
		public := signing.Public().(ed25519.PublicKey)
		if json.Unmarshal(data[endorsementName], &endorsements[i]) != nil || l.keys.Public().With(endorsements[:i+1])[record.KeyID(public)] == nil {
			return fmt.Errorf("no key of this ledger endorses the signing key %s; delete its Secret, and rotate again", record.KeyID(public))
		}
	}
	known, err := l.PublicKeys(ctx)
	for _, endorsement := range endorsements {
		if id := record.KeyID(endorsement.Next); err == nil && known[id] == nil {
			err = l.Update(ctx, func(tx *Tx) error {
				return tx.exec(`INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
					"endorsement "+id, asJSON{endorsement})
			})
		}
	}
	if err == nil {
		l.keys.signing.Store(&signing)
	}
	return err
}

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
