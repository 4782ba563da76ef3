package store

import "github.com/writ-dev/writ/internal/core/record"

// Meta is the table of values that belong to the whole ledger.
type Meta struct{ tx *Tx }

// Meta returns the table.
func (tx *Tx) Meta() Meta { return Meta{tx} }

// SetOnce stores a value unless the name has one, and returns the value that it has afterwards.
func (t Meta) SetOnce(name, value string) (string, error) {
	if err := t.tx.exec(`INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, value); err != nil {
		return "", err
	}
	return one(t.tx, `SELECT value FROM meta WHERE name = $1`, args{name}, column[string])
}

// SaveEndorsement stores the endorsement of a signing key.
func (t Meta) SaveEndorsement(e record.Endorsement) error {
	return t.tx.exec(`INSERT INTO meta (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
		"endorsement "+record.KeyID(e.Next), asJSON{e})
}

// Endorsements returns them all. They have not been verified.
func (t Meta) Endorsements() ([]record.Endorsement, error) {
	return all(t.tx, `SELECT value FROM meta WHERE name LIKE 'endorsement %' ORDER BY name`, nil, jsonColumn[record.Endorsement])
}
