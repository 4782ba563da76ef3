package ledger

import (
	"context"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// labelRedacted stands for a redaction's marker. Every other label is a class of data.
const labelRedacted = "redacted"

// Expose records what a run has shown to a reader. That counts until the
// run's deadline, even if the run closes first, and for at least lifetime.
func (tx *Tx) Expose(run *Run, reader string, shown model.Exposure, lifetime time.Duration) error {
	var labels []string
	if shown.Class != "" {
		labels = append(labels, shown.Class)
	}
	if shown.Redacted {
		labels = append(labels, labelRedacted)
	}
	earliest := tx.Now.Add(lifetime).UnixMicro()
	for _, label := range labels {
		err := tx.exec(`INSERT INTO exposures (tenant, run_id, reader, label, min_expires_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (tenant, run_id, reader, label)
			DO UPDATE SET min_expires_at = excluded.min_expires_at, expires_at = excluded.expires_at`,
			run.Tenant, run.ID, reader, label, earliest, max(earliest, run.Deadline(run.Progress).UnixMicro()))
		if err != nil {
			return err
		}
	}
	return nil
}

// rescheduleExposures follows a deadline that a wait has moved.
func (tx *Tx) rescheduleExposures(run *Run) error {
	return tx.exec(`UPDATE exposures SET expires_at = CASE WHEN min_expires_at > $3 THEN min_expires_at ELSE $3 END
		WHERE tenant = $1 AND run_id = $2`, run.Tenant, run.ID, run.Deadline(run.Progress).UnixMicro())
}

// ExposedClass raises class to the highest that has counted for a reader at any time since a run opened.
func (r Reader) ExposedClass(run *Run, reader string, class *string) {
	for _, candidate := range spec.DataClasses() {
		if model.HigherClass(*class, candidate) != *class {
			r.exposed(run, reader, candidate, func() { *class = model.HigherClass(*class, candidate) })
		}
	}
}

// ExposedMarker sets redacted if a redaction's marker has counted for a reader at any time since a run opened.
func (r Reader) ExposedMarker(run *Run, reader string, redacted *bool) {
	if !*redacted {
		r.exposed(run, reader, labelRedacted, func() { *redacted = true })
	}
}

func (r Reader) exposed(run *Run, reader, label string, found func()) {
	each(r, `SELECT expires_at FROM exposures WHERE tenant = $1 AND reader = $2 AND label = $3 AND expires_at > $4 LIMIT 1`,
		args{run.Tenant, reader, label, run.OpenedAt.UnixMicro()}, func(at *int64) []any { return []any{at} }, func(int64) { found() })
}

// PruneExposures deletes the exposures that had expired before any run that is still open began.
func (l *Ledger) PruneExposures(ctx context.Context) error {
	type cutoff struct {
		tenant string
		micros int64
	}
	cutoffs, err := view(ctx, l, func(tx *Tx) ([]cutoff, error) {
		return all(tx, `SELECT tenant, coalesce((SELECT min(created_at) FROM runs WHERE tenant = e.tenant AND expires_at > $1), $1)
			FROM (SELECT DISTINCT tenant FROM exposures) e`,
			args{tx.Now.UnixMicro()}, func(c *cutoff) []any { return []any{&c.tenant, &c.micros} })
	})
	if err != nil {
		return err
	}
	for _, c := range cutoffs {
		err := l.Update(ctx, func(tx *Tx) error {
			return tx.exec(`DELETE FROM exposures WHERE tenant = $1 AND expires_at <= $2`, c.tenant, c.micros)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
