package ledger

import (
	"context"
	"slices"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// stopsChain records who stopped and resumed what in a tenant. Withdrawals are in their Releases' histories.
const stopsChain = "stops"

// Stop is a stop as it is stored.
type Stop struct {
	Tenant string `json:"tenant"`
	model.Stop
}

// Name is the stop's name in the ledger API.
func (s Stop) Name() string { return model.Name("stop", s.Key) }

// Stops returns the stops that have any of these keys.
func (tx *Tx) Stops(tenant string, keys []string) (stops []model.Stop, err error) {
	err = tx.Read(func(r Reader) { r.Stops(tenant, keys, &stops) })
	return stops, err
}

// Stops asks for them.
func (r Reader) Stops(tenant string, keys []string, stops *[]model.Stop) {
	if *stops = nil; len(keys) > 0 {
		arguments := args{tenant}
		query := `SELECT tenant, data, covers FROM stops WHERE tenant = $1 AND covers IN ` + arguments.list(keys) + ` ORDER BY covers`
		each(r, query, arguments, stopFields, func(stop Stop) { *stops = append(*stops, stop.Stop) })
	}
}

// AllStops returns a tenant's stops and withdrawals, or with no tenant those of all.
func (tx *Tx) AllStops(tenant string) ([]Stop, error) {
	return all(tx, `SELECT tenant, data, covers FROM stops WHERE $1 IN ('', tenant) ORDER BY tenant, covers`, args{tenant}, stopFields)
}

// EachStop passes every tenant's stops and withdrawals to take, so that they need not fit in memory whole.
func (tx *Tx) EachStop(take func(Stop)) error {
	return tx.Read(func(r Reader) {
		each(r, `SELECT tenant, data, covers FROM stops ORDER BY tenant, covers`, nil, stopFields, take)
	})
}

// stopFields takes the key from the column by which calls find a stop, whatever its data says.
func stopFields(s *Stop) []any { return []any{&s.Tenant, asJSON{&s.Stop}, &s.Key} }

// ListStops lists the stops that people have made, in one page.
func (l *Ledger) ListStops(ctx context.Context, q Query) (Page[Stop], error) {
	return view(ctx, l, func(tx *Tx) (Page[Stop], error) {
		stops, err := tx.AllStops(q.Tenant)
		return Page[Stop]{Now: tx.Now, Items: slices.DeleteFunc(stops, func(stop Stop) bool {
			_, _, isWithdrawal := stop.Withdrawn()
			return isWithdrawal || (q.Name != "" && stop.Name() != q.Name)
		})}, err
	})
}

// stopEntry is the body of an entry of the stops chain.
type stopEntry struct {
	model.Stop
	Resumed bool `json:"resumed,omitempty"`
}

// Stop records a stop and puts it in force.
func (tx *Tx) Stop(tenant string, stop model.Stop) error {
	if err := tx.appendTo(tenant, stopsChain, record.KindStop, stopEntry{Stop: stop}); err != nil {
		return err
	}
	return tx.addStop(tenant, stop)
}

// Resume records that a stop is lifted, and lifts it. By, Reason and At are those of the lifting.
func (tx *Tx) Resume(tenant string, stop model.Stop) error {
	if err := tx.appendTo(tenant, stopsChain, record.KindStop, stopEntry{Stop: stop, Resumed: true}); err != nil {
		return err
	}
	return tx.liftStop(tenant, stop.Key)
}

func (tx *Tx) addStop(tenant string, stop model.Stop) error {
	// Reading the open claims orders this against any that is being made, so that none commits after it unseen.
	if _, err := tx.OpenClaims(tenant); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO stops (tenant, covers, data) VALUES ($1, $2, $3)
		ON CONFLICT (tenant, covers) DO UPDATE SET data = excluded.data`, tenant, stop.Key, asJSON{stop})
}

func (tx *Tx) liftStop(tenant, key string) error {
	return tx.exec(`DELETE FROM stops WHERE tenant = $1 AND covers = $2`, tenant, key)
}
