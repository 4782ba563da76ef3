package store

import (
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// AnsweredApprovals passes to take those of some requests that are no longer pending.
func (r Reader) AnsweredApprovals(tenant string, ids []string, take func(id string)) {
	for chunk := range inChunks(ids) {
		arguments := args{tenant, string(model.ApprovalPending)}
		list := addList(&arguments, chunk)
		each(r, `SELECT id FROM approvals WHERE tenant = $1 AND state <> $2 AND id IN `+list, arguments, column[string], take)
	}
}

var selectOutcome = lookup(`id bytea`, `SELECT outcome FROM operations WHERE id = g.id`)

// EndedOperations passes to take those of some operations that are no longer in flight.
func (r Reader) EndedOperations(tenant string, ids []string, take func(id string)) {
	for _, id := range ids {
		eachOf(r, selectOutcome, args{key(tenant, id)}, column[string], func(outcome string) {
			if outcome != string(spec.InFlight) {
				take(id)
			}
		})
	}
}

// TaskQueue is the tasks that the same gateways can take.
type TaskQueue struct {
	Tenant, Release string
	// Agent is empty for status queries, which any gateway of the Release can make.
	Agent string
}

// DueTasks counts the executions and status queries of all tenants that are due.
func (r Reader) DueTasks(now time.Time, due map[TaskQueue]int) {
	type count struct {
		TaskQueue
		tasks int
	}
	each(r, `SELECT tenant, release_name, agent, count(*) FROM executions WHERE due_at <= $1 GROUP BY tenant, release_name, agent
		UNION ALL SELECT tenant, release_name, '', count(*) FROM operations WHERE inquire_at <> 0 AND inquire_at <= $1
		GROUP BY tenant, release_name`, args{now.UnixMicro()},
		func(c *count) []any { return []any{&c.Tenant, &c.Release, &c.Agent, &c.tasks} },
		func(c count) { due[c.TaskQueue] = c.tasks })
}
