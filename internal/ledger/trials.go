package ledger

import (
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
)

// Trial is a pin that a Release's gates have not passed.
type Trial struct {
	Tenant  string   `json:"tenant"`
	Release string   `json:"release"`
	Digest  string   `json:"digest"`
	Pack    spec.Ref `json:"pack"`
}

// Trials returns those of all tenants.
func (tx *Tx) Trials() ([]Trial, error) {
	return all(tx, `SELECT tenant, release_name, digest, pack FROM trials ORDER BY tenant, release_name`, nil,
		func(t *Trial) []any { return []any{&t.Tenant, &t.Release, &t.Digest, &t.Pack} })
}

func (tx *Tx) followTrial(tenant, release string, event promotion.Event) error {
	switch event.Kind {
	case promotion.Proposed:
		return tx.exec(`INSERT INTO trials (tenant, release_name, digest, pack) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, release_name) DO UPDATE SET digest = excluded.digest, pack = excluded.pack`,
			tenant, release, event.Digest, string(event.Pin.Pack))
	case promotion.Passed, promotion.Overridden, promotion.Dropped, promotion.Served:
		return tx.exec(`DELETE FROM trials WHERE tenant = $1 AND release_name = $2 AND digest = $3`, tenant, release, event.Digest)
	}
	return nil
}
