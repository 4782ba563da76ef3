package ledger

import (
	"context"
	"encoding/json"
)

// KindPin is the kind of a Document that lists the exact versions in a pin.
const KindPin Kind = "pin"

// Document is a published version or a pin, as it is stored. Nothing has verified it.
type Document struct {
	Kind    Kind            `json:"kind"`
	Digest  string          `json:"digest"`
	Content json.RawMessage `json:"content"`
}

// Documents returns the next few of a tenant's, in order of digest.
func (l *Ledger) Documents(ctx context.Context, tenant, afterDigest string) ([]Document, error) {
	const perPage = 16
	return view(ctx, l, func(tx *Tx) ([]Document, error) {
		return all(tx, `SELECT kind, digest, data FROM versions WHERE tenant = $1 AND digest > $2
			UNION ALL SELECT 'pin', digest, data FROM pins WHERE tenant = $1 AND digest > $2 ORDER BY 2 LIMIT $3`,
			args{tenant, afterDigest, perPage}, func(d *Document) []any { return []any{&d.Kind, &d.Digest, (*[]byte)(&d.Content)} })
	})
}
