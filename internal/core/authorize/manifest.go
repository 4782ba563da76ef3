package authorize

import (
	"slices"

	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Manifest returns the tools that a run may try. A tool that a rule prohibits
// for the whole run is left out; one that it prohibits only for some arguments
// or evidence stays, and is refused then.
func Manifest(pin *pack.Pin, run *model.Run, opening *Opening) []*pack.Pinned {
	p := pin.Pack
	request := invokeRequest(run, opening, runContext(p, opening.User, opening))
	data, err := compile.RuleData(run.Intent, request, RunContext(run, opening.User, model.Progress{}, run.OpenedAt))
	dependsOnCall := func(key string) bool { return p.Bound(key) || p.Sources[key].Kind == pack.FromEvidence }
	var prohibited []string
	for _, rule := range p.Rules {
		if scope := rule.AppliesTo; err != nil || len(rule.Then.Prohibits) == 0 || run.OpenedAt.Before(rule.EffectiveFrom) ||
			scope.Task != "" || (scope.Intent != "" && scope.Intent != run.Intent) || slices.ContainsFunc(rule.Condition.Keys, dependsOnCall) {
			continue
		}
		// A rule that fails here fails each call too, and says so there.
		if holds, _ := rule.Condition.Holds(data); holds {
			prohibited = append(prohibited, rule.Then.Prohibits...)
		}
	}
	return slices.DeleteFunc(pin.Tools(), func(tool *pack.Pinned) bool {
		return !tool.Permitted || !run.Grant.Covers(tool.ID) || tool.Mode.Rank() > run.SafetyMode.Rank() || slices.Contains(prohibited, tool.ID)
	})
}
