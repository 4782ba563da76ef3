package authorize

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// maxSendWindow is the longest that an authorization waits to be sent.
const maxSendWindow = 30 * time.Second

// judge carries one decision through its steps.
type judge struct {
	*Action
	facts    Facts
	decision Decision
	changes  Changes

	// evidence holds the newest of each name about the call's subjects.
	evidence map[string]standing
	// context is request.context, and data all that rules see.
	context, data map[string]any
	active        []activeRule
	needs         []Demand
}

// Decide answers the call. The first step that finds something gives the answer.
// The context bounds Rego; a decision that it cuts short is a failure.
func (a *Action) Decide(ctx context.Context, facts Facts) (Decision, Changes) {
	j := a.newJudge(facts)
	found := a.refusal
	if found == nil && a.stated != nil {
		found = j.judgeStatement()
	} else if found == nil {
		found = first(
			j.checkStops, j.checkCompensation, j.checkOwnRepeat, j.checkMarkers, j.checkFlow, j.gather, func() *finding { return j.checkPolicy(ctx) },
			j.checkEvidence, j.checkRelationships, j.checkHeldRead, j.checkRepeat,
			j.checkHolds, j.checkBudget, j.checkLimits, j.checkApprovals, j.checkReviewGate,
		)
	}
	switch {
	case found == nil && a.stated != nil:
		j.decision.Verdict = spec.Allow
	case found == nil:
		j.claim()
	default:
		found = new(*found) // An Action's refusal is reused if it is decided again.
		j.blameStatedContext(found)
		j.nameTools(&found.reason)
		j.decision.Verdict, j.decision.Reason = found.verdict, &found.reason
	}
	return j.decision, j.changes
}

// DecisionID names the decision that has this place in a run's chain.
func DecisionID(run string, seq int64) string {
	return model.Name("dec", run, strconv.FormatInt(seq, 10))
}

func (a *Action) newJudge(facts Facts) *judge {
	j := &judge{
		Action: a, facts: facts, needs: slices.Clone(a.waivers), changes: Changes{Progress: a.Progress},
		decision: Decision{ID: DecisionID(a.Run.ID, a.Seq), Subjects: a.subjects, Amount: a.amount},
	}
	j.changes.Progress.Calls++
	if tool := a.pin.Tool(a.Call.Capability); tool != nil {
		j.decision.Write, j.decision.Mode = tool.IsWrite(), tool.Mode
	}
	return j
}

func (j *judge) checkBudget() *finding { return checkBudget(j.Run.Budget, j.Progress, 1) }

// blameStatedContext tells an agent whose word was not taken that this is why it was refused.
func (j *judge) blameStatedContext(found *finding) {
	unverified := slices.DeleteFunc(slices.Clone(j.decision.Ignored), func(key string) bool {
		return !slices.Contains(found.keys, key) || j.pack.Bound(key)
	})
	if found.verdict != spec.Refuse || len(unverified) == 0 {
		return
	}
	found.reason.Code = CodeContextNotVerified
	found.reason.Message = "The run stated " + strings.Join(unverified, " and ") +
		", but what an agent states is not a fact. " + found.reason.Message
	found.reason.Fix = howToEstablish(j.pack, unverified[0])
}

// nameTools adds what MCP clients call the capabilities that a next step mentions.
func (j *judge) nameTools(reason *spec.Reason) {
	var names []string
	for word := range strings.FieldsSeq(reason.Fix) {
		if tool := j.pin.Tool(strings.TrimRight(word, ".,;:")); tool != nil && tool.Name != tool.ID {
			if name := tool.ID + " is the tool " + tool.Name; !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) > 0 {
		reason.Fix += " Over MCP, " + strings.Join(names, " and ") + "."
	}
}

func howToEstablish(p *pack.Pack, key string) string {
	if source := p.Sources[key]; source.Kind == pack.FromEvidence {
		return key + " comes from the evidence " + source.Name + "; call " + yielders(p, source.Name) + " first."
	}
	return key + " comes from the user's token; the user must sign in with one that has it."
}

// claim reserves budget, redeems the approvals and stores the operation.
func (j *judge) claim() {
	window := maxSendWindow
	for _, risk := range j.tool.Risks() {
		if ttl := risk.DecisionTTLSeconds; ttl != nil && *ttl < int64(window/time.Second) {
			window = time.Duration(*ttl) * time.Second
		}
	}
	j.decision.Verdict, j.decision.SendBy = spec.Allow, j.Now.Add(window)
	j.changes.Progress.Sent++
	if j.tool.IsWrite() {
		j.changes.Operation = j.newOperation()
		j.decision.Operation, j.decision.Refusals = j.changes.Operation.ID, j.changes.Operation.Refusals
	}
	j.redeem()
}
