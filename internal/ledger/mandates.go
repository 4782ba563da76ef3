package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

const mandatesChain = "mandates"

// Mandate is a mandate with the stops that pause or revoke it.
type Mandate struct {
	Tenant string
	model.Mandate
	Stops []model.Stop
}

// Mandates lists mandates.
func (l *Ledger) Mandates(ctx context.Context, q Query) (Page[Mandate], error) {
	page, err := list(ctx, l, q, listing[Mandate]{
		query:    `SELECT tenant, data FROM mandates d`,
		fields:   func(m *Mandate) []any { return []any{&m.Tenant, asJSON{&m.Mandate}} },
		position: func(m Mandate) (time.Time, string) { return m.GrantedAt, m.ID },
	})
	if err != nil {
		return page, err
	}
	return page, l.Peek(ctx, func(r Reader) {
		for i := range page.Items {
			mandate := &page.Items[i]
			r.Stops(mandate.Tenant, model.MandateStops(mandate.ID), &mandate.Stops)
		}
	})
}

// LatestMandate asks for the last that was granted to a CronJob of this name, which is nil if none was.
func (r Reader) LatestMandate(tenant, release, cronJob string, mandate **model.Mandate) {
	r.one(`SELECT data FROM mandates WHERE tenant = $1 AND release_name = $2 AND cron_job = $3 ORDER BY created_at DESC LIMIT 1`,
		args{tenant, release, cronJob}, asJSON{mandate})
}

// mandateEntry is the body of an entry of the mandates chain: a grant, or a wake.
type mandateEntry struct {
	Granted *model.Mandate `json:"granted,omitempty"`
	Woke    string         `json:"woke,omitempty"`
	Run     string         `json:"run,omitempty"`
	Job     string         `json:"job,omitempty"`
}

// Grant records a mandate and puts it in force.
func (tx *Tx) Grant(tenant string, m model.Mandate) error {
	return cmp.Or(tx.appendTo(tenant, mandatesChain, record.KindMandate, mandateEntry{Granted: &m}),
		tx.exec(`INSERT INTO mandates (tenant, id, release_name, cron_job, created_at, data) VALUES ($1, $2, $3, $4, $5, $6)`,
			tenant, m.ID, m.Release, m.CronJob, m.GrantedAt.UnixMicro(), asJSON{m}))
}

// Wake records a run under a mandate that this transaction read, and counts it unless it can send nothing.
func (tx *Tx) Wake(run *Run, m model.Mandate) error {
	if run.Budget.ToolCalls > 0 {
		m.Wakes++
	}
	return cmp.Or(tx.appendTo(run.Tenant, mandatesChain, record.KindMandate, mandateEntry{Woke: m.ID, Run: run.ID, Job: run.Grant.Job}),
		tx.exec(`UPDATE mandates SET data = $3 WHERE tenant = $1 AND id = $2`, run.Tenant, m.ID, asJSON{m}))
}
