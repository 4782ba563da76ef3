package ledger

import "github.com/writ-dev/writ/internal/core/authorize"

// Stops returns the stops that have any of these keys.
func (tx *Tx) Stops(tenant string, keys []string) ([]authorize.Stop, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	arguments := args{tenant}
	query := `SELECT data FROM stops WHERE tenant = $1 AND covers IN ` + arguments.list(keys) + ` ORDER BY covers`
	return all(tx, query, arguments, dataColumn[authorize.Stop])
}

// AddStop stores a stop, unless one has its key.
func (tx *Tx) AddStop(tenant string, stop authorize.Stop) error {
	return tx.exec(`INSERT INTO stops (tenant, covers, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, tenant, stop.Key, asJSON{stop})
}

// LiftStop removes the stop with this key, if there is one.
func (tx *Tx) LiftStop(tenant, key string) error {
	return tx.exec(`DELETE FROM stops WHERE tenant = $1 AND covers = $2`, tenant, key)
}
