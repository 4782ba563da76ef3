package store

import (
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Mandate is a mandate with the stops that pause or revoke it.
type Mandate struct {
	Tenant string
	model.Mandate
	Stops []model.Stop
}

// Mandates is the table of mandates.
type Mandates struct{ tx *Tx }

// Mandates returns the table.
func (tx *Tx) Mandates() Mandates { return Mandates{tx} }

// List implements Lister.
func (t Mandates) List(q Query) (Page[Mandate], error) {
	page, err := listing[Mandate]{
		query:    `SELECT tenant, data FROM mandates d`,
		fields:   func(m *Mandate) []any { return []any{&m.Tenant, asJSON{&m.Mandate}} },
		position: func(m Mandate) cursor { return cursorAt(m.GrantedAt, m.ID) },
	}.list(t.tx, q)
	if err != nil {
		return page, err
	}
	return page, t.tx.Read(func(r Reader) {
		for i, mandate := range page.Items {
			r.stops(mandate.Tenant, model.MandateStops(mandate.ID), &page.Items[i].Stops)
		}
	})
}

// LatestMandate reads the last mandate that was granted to a CronJob of this name, if there is one.
func (r Reader) LatestMandate(tenant, release, cronJob string, mandate **model.Mandate) {
	r.one(`SELECT data FROM mandates WHERE tenant = $1 AND release_name = $2 AND cron_job = $3 ORDER BY created_at DESC LIMIT 1`,
		args{tenant, release, cronJob}, asJSON{mandate})
}

// Record signs an entry into the tenant's chain of mandates, and stores the mandate as that entry leaves it.
func (t Mandates) Record(tenant string, m model.Mandate, body record.MandateBody) error {
	if err := t.tx.Entries().Append(tenant, MandateChain, record.KindMandate, body); err != nil {
		return err
	}
	return t.tx.exec(`INSERT INTO mandates (tenant, id, release_name, cron_job, created_at, data) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tenant, id) DO UPDATE SET data = excluded.data`,
		tenant, m.ID, m.Release, m.CronJob, m.GrantedAt.UnixMicro(), asJSON{m})
}
