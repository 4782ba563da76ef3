package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// Run is a run as it is stored.
type Run struct {
	Tenant string
	model.Run
	Progress model.Progress
	// Head is the end of the run's chain. Whatever changes what a call in the run would be told moves it.
	Head record.Head
}

const selectRuns = `SELECT tenant, data, progress, head_seq, head_hash FROM runs`

func runFields(r *Run) []any {
	return []any{&r.Tenant, asJSON{&r.Run}, asJSON{&r.Progress}, &r.Head.Seq, &r.Head.Hash}
}

// Run returns a run, or ErrNotFound.
func (tx *Tx) Run(tenant, id string) (*Run, error) {
	run := &Run{}
	return run, tx.get(selectRuns+` WHERE tenant = $1 AND id = $2`, args{tenant, id}, runFields(run)...)
}

// State asks for the parts of a run that change. Its Head is empty if the run is gone.
func (r Reader) State(run *Run) {
	run.Progress, run.Head = model.Progress{}, record.Head{}
	r.tx.reads(run.Tenant, run.ID)
	r.one(`SELECT progress, head_seq, head_hash FROM runs WHERE tenant = $1 AND id = $2`, args{run.Tenant, run.ID},
		asJSON{&run.Progress}, &run.Head.Seq, &run.Head.Hash)
}

// Closed asks which of some runs are closed.
func (r Reader) Closed(tenant string, ids []string, closed *[]string) {
	if *closed = nil; len(ids) > 0 {
		r.tx.reads(tenant, ids...)
		arguments := args{tenant}
		// The sum keeps the planner from the index by expiry.
		query := `SELECT id FROM runs WHERE tenant = $1 AND id IN ` + arguments.list(ids) + ` AND expires_at + 0 = 0 ORDER BY id`
		each(r, query, arguments, func(id *string) []any { return []any{id} }, func(id string) { *closed = append(*closed, id) })
	}
}

// GroupRun asks for the ID and Progress of the latest run that was opened for a group, if it has had one.
func (r Reader) GroupRun(tenant, group string, run *Run) {
	r.one(`SELECT id, progress FROM runs`+whereGroup, args{tenant, group}, &run.ID, asJSON{&run.Progress})
}

const whereGroup = ` WHERE tenant = $1 AND group_key = $2 AND group_key <> '' ORDER BY created_at DESC LIMIT 1`

// GroupRun returns the latest run that was opened for a group, or ErrNotFound.
func (tx *Tx) GroupRun(tenant, group string) (*Run, error) {
	run := &Run{}
	return run, tx.get(selectRuns+whereGroup, args{tenant, group}, runFields(run)...)
}

// OpenRuns counts the tenant's runs that have neither closed nor expired. It reads outside any
// transaction, which would otherwise conflict with every call in them, so runs that open at once can overshoot a limit.
func (l *Ledger) OpenRuns(ctx context.Context, tenant string, now time.Time) (count int, err error) {
	err = l.Peek(ctx, func(r Reader) {
		r.one(`SELECT count(*) FROM runs WHERE tenant = $1 AND expires_at > $2`, args{tenant, now.UnixMicro()}, &count)
	})
	return count, err
}

// CreateRun stores a run, and starts its chain with its opening.
func (tx *Tx) CreateRun(run *Run, group string, opening Content) (err error) {
	if run.Head, err = tx.appendEntry(run.Tenant, run.ID, run.TraceID, record.Head{}, opening); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO runs (tenant, id, release_name, created_at, group_key, expires_at, waiting_on, head_seq, head_hash, progress, data)
		VALUES ($1, $2, $3, $4, $5, $6, '', $7, $8, $9, $10)`,
		run.Tenant, run.ID, run.Owner.Release, run.OpenedAt.UnixMicro(), group, run.Deadline(run.Progress).UnixMicro(),
		run.Head.Seq, run.Head.Hash, asJSON{run.Progress}, asJSON{run.Run})
}

// Append adds an entry to the chain of a run that this transaction read, and makes the changes that go with it.
func (tx *Tx) Append(run *Run, content Content, changes authorize.Changes) (err error) {
	if run.Head, err = tx.appendEntry(run.Tenant, run.ID, run.TraceID, run.Head, content); err != nil {
		return err
	}
	if content.kind == record.KindLink && content.salted != nil {
		// A note may come after the run's other payloads have expired.
		if err := tx.retain(run, true); err != nil {
			return err
		}
	}
	before := run.Progress
	run.Progress = changes.Progress
	tx.changes(run.Tenant, run.ID)
	if err := tx.saveRun(run, before); err != nil {
		return err
	}
	return tx.apply(run, changes)
}

// AppendAll adds entries that change nothing to the chain of a run that this transaction read.
func (tx *Tx) AppendAll(run *Run, contents []Content) (err error) {
	for _, content := range contents {
		err = cmp.Or(err, tx.Append(run, content, authorize.Changes{Progress: run.Progress}))
	}
	return err
}

// Setting an indexed column rewrites its index, even to the same value, so most entries only advance their run.
const (
	advanceRun    = `UPDATE runs SET head_seq = $3, head_hash = $4, progress = $5 WHERE tenant = $1 AND id = $2`
	rescheduleRun = `UPDATE runs SET expires_at = $3, waiting_on = $4, head_seq = $5, head_hash = $6, progress = $7 WHERE tenant = $1 AND id = $2`
)

// saveRun leaves a step with one statement for each run, since they are not sent in order.
func (tx *Tx) saveRun(run *Run, before model.Progress) error {
	tx.unqueue(advanceRun, run.Tenant, run.ID)
	rescheduled, after := tx.unqueue(rescheduleRun, run.Tenant, run.ID), run.Progress
	if !rescheduled && after.Closed == before.Closed && after.Waiting == before.Waiting && after.Waited == before.Waited {
		return tx.exec(advanceRun, run.Tenant, run.ID, run.Head.Seq, run.Head.Hash, asJSON{run.Progress})
	}
	if after.Exposure() != (model.Exposure{}) && !run.Deadline(after).Equal(run.Deadline(before)) {
		if err := tx.rescheduleExposures(run); err != nil {
			return err
		}
	}
	var expires int64
	if !run.Progress.Closed {
		expires = run.Deadline(run.Progress).UnixMicro()
	}
	return tx.exec(rescheduleRun, run.Tenant, run.ID, expires, run.Progress.Waiting.Approval, run.Head.Seq, run.Head.Hash, asJSON{run.Progress})
}

// EndWaits starts the clocks of the runs that wait for a request which has been answered.
func (tx *Tx) EndWaits(tenant, approval string) error {
	waiting, err := all(tx, selectRuns+` WHERE tenant = $1 AND waiting_on = $2 AND waiting_on <> ''`, args{tenant, approval}, runFields)
	if err != nil {
		return err
	}
	for _, run := range waiting {
		before := run.Progress
		run.Progress = before.StopWaiting(tx.Now)
		if err := tx.saveRun(&run, before); err != nil {
			return err
		}
	}
	return nil
}
