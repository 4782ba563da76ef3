package ledger

import (
	"context"
	"time"
)

// Retention is how long a namespace keeps its payloads.
type Retention struct {
	Name string
	// Period is 0 to keep them for ever.
	Period time.Duration
}

func retentionUse(uid string) string { return "retention " + uid }

// SetRetention remembers a namespace's retention, so that it outlives the namespace.
func (l *Ledger) SetRetention(ctx context.Context, uid string, retention Retention) error {
	if _, err := l.Tenant(ctx, uid, retention.Name); err != nil {
		return err
	}
	sealed := l.keys.Conceal([]byte(retention.Period.String()), retentionUse(uid))
	return l.Update(ctx, func(tx *Tx) error { return tx.exec(`UPDATE namespaces SET retention = $2 WHERE uid = $1`, uid, sealed) })
}

// Retentions returns what SetRetention was given, by UID. It leaves out namespaces whose records a later one has adopted.
func (l *Ledger) Retentions(ctx context.Context) (map[string]Retention, error) {
	type row struct {
		uid, name string
		sealed    []byte
	}
	rows, err := view(ctx, l, func(tx *Tx) ([]row, error) {
		return all(tx, `SELECT uid, name, retention FROM namespaces n WHERE retention IS NOT NULL AND NOT EXISTS
			(SELECT 1 FROM namespaces later WHERE later.name = n.name AND later.tenant = n.tenant AND later.created_at > n.created_at)`,
			nil, func(r *row) []any { return []any{&r.uid, &r.name, &r.sealed} })
	})
	retentions := make(map[string]Retention, len(rows))
	for _, r := range rows {
		if text, genuine := l.keys.Reveal(r.sealed, retentionUse(r.uid)); genuine {
			period, _ := time.ParseDuration(string(text)) // SetRetention wrote it.
			retentions[r.uid] = Retention{Name: r.name, Period: period}
		}
	}
	return retentions, err
}
