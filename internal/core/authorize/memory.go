package authorize

import (
	"cmp"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// RecallCapability is the tool with which an agent asks for memories.
const RecallCapability = "writ.recall"

// Remembering adds memories to what is compiled. They reach the model as data, and no rule.
func (g *Gathered) Remembering(memories []compile.Memory) *Gathered {
	with := *cmp.Or(g, &Gathered{})
	with.memories = memories
	return &with
}

// Standing returns the evidence that is met and current, and that no other result disputes.
func Standing(facts Facts, now time.Time) []Evidence {
	conflicts := Candidates(facts, now).conflicts
	return slices.DeleteFunc(slices.Clone(facts.Evidence), func(e Evidence) bool {
		disputed := slices.ContainsFunc(conflicts, func(c conflict) bool { return c.older.Ref == e.Ref || c.newer.Ref == e.Ref })
		return !e.Met || !e.isCurrent(facts, now) || disputed
	})
}

// MemoryReview returns the request that people review the memory which the run's next entry proposes.
func MemoryReview(p *pack.Pack, request Request, gate spec.Gate, memory string) model.Approval {
	owner := request.Run.Owner
	return model.Approval{
		ID: model.Name("apr", memory), Kind: model.KindMemory, Gate: gate.ID, Role: gate.Role, Digest: model.Digest("writ.memory.v1", memory), Scope: memory,
		Release: owner.Release, Pin: request.Run.Pin, Run: request.Run.ID, Entry: request.Seq,
		Requester: cmp.Or(owner.User, owner.Agent()), Barred: model.Requesters(request.Run, request.User),
		RequestedAt: request.Now, ExpiresAt: request.Now.Add(requestTTL(p, gate)), State: model.ApprovalPending, Quorum: gate.Needs(),
	}
}
