package store

import (
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// AnsweredApprovals passes to take those of some requests that are no longer pending.
func (r Reader) AnsweredApprovals(tenant string, ids []string, take func(id string)) {
	r.eachOf(`SELECT id FROM approvals WHERE tenant = $1 AND state <> $2 AND id IN `,
		args{tenant, string(model.ApprovalPending)}, ids, take)
}

// EndedOperations passes to take those of some operations that are no longer in flight.
func (r Reader) EndedOperations(tenant string, ids []string, take func(id string)) {
	r.eachOf(`SELECT id FROM operations WHERE tenant = $1 AND outcome <> $2 AND id IN `, args{tenant, string(spec.InFlight)}, ids, take)
}

// eachOf queues a query of one column that ends in IN, for any number of keys.
func (r Reader) eachOf(query string, first args, keys []string, take func(string)) {
	for chunk := range inChunks(keys) {
		arguments := append(args{}, first...)
		list := addList(&arguments, chunk)
		each(r, query+list, arguments, column[string], take)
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
