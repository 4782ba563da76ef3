package ledger

import (
	"time"

	"github.com/writ-dev/writ/internal/core/model"
)

// scheduleExecution keeps an approval before its Release's gateways for as long as there is something to carry out.
func (tx *Tx) scheduleExecution(tenant string, a model.Approval) error {
	switch {
	case a.Execution == nil:
		return nil
	case a.Execution.Ended || (a.State != model.ApprovalApproved && a.State != model.ApprovalRedeemed):
		return tx.exec(`DELETE FROM executions WHERE tenant = $1 AND approval_id = $2`, tenant, a.ID)
	}
	return tx.exec(`INSERT INTO executions (tenant, approval_id, release_name, agent, due_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (tenant, approval_id) DO UPDATE SET due_at = excluded.due_at`, tenant, a.ID, a.Release, a.Barred[0], microsOrZero(a.Execution.Next))
}

// NextExecution asks for the approval that has waited longest for a gateway of an agent, if there is one.
func (r Reader) NextExecution(tenant, release, agent string, now time.Time, id *string) {
	r.one(`SELECT approval_id FROM executions WHERE tenant = $1 AND release_name = $2 AND agent = $3 AND due_at <= $4 ORDER BY due_at LIMIT 1`,
		args{tenant, release, agent, now.UnixMicro()}, id)
}
