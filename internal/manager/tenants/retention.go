package tenants

import (
	"context"
	"time"

	"github.com/writ-dev/writ/internal/store"
)

// Retention is how long a namespace keeps its payloads.
type Retention struct {
	Name string
	// Period is 0 to keep them for ever.
	Period time.Duration
}

func retentionPurpose(uid string) string { return "retention " + uid }

// SetRetention stores a namespace's retention, so that it outlives the namespace.
func (s *Service) SetRetention(ctx context.Context, uid string, retention Retention) error {
	if _, err := s.Tenant(ctx, uid, retention.Name); err != nil {
		return err
	}
	encrypted := s.keys.EncryptToken([]byte(retention.Period.String()), retentionPurpose(uid))
	return s.db.Update(ctx, func(tx *store.Tx) error { return tx.Namespaces().SetRetention(uid, encrypted) })
}

// Retentions returns what SetRetention was given, by UID. It leaves out namespaces whose records a later one has adopted.
func (s *Service) Retentions(ctx context.Context) (map[string]Retention, error) {
	namespaces, err := store.Get(ctx, s.db, func(tx *store.Tx) ([]store.Namespace, error) { return tx.Namespaces().WithRetention() })
	retentions := make(map[string]Retention, len(namespaces))
	for _, namespace := range namespaces {
		if text, genuine := s.keys.DecryptToken(namespace.Retention, retentionPurpose(namespace.UID)); genuine {
			period, _ := time.ParseDuration(string(text)) // SetRetention wrote it.
			retentions[namespace.UID] = Retention{Name: namespace.Name, Period: period}
		}
	}
	return retentions, err
}
