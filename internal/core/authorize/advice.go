package authorize

import (
	"fmt"
	"maps"
	"slices"

	"github.com/writ-dev/writ/internal/core/pack"
)

// readsOf returns the reads that can give some evidence.
func readsOf(p *pack.Pack, evidence string) []*pack.Tool {
	return slices.DeleteFunc(p.Yielders(evidence), (*pack.Tool).IsWrite)
}

// advisedTools returns the tools that a refusal names for some evidence. A model does what it is told, so they are the
// reads if there are any.
func (r Request) advisedTools(p *pack.Pack, evidence string) []*pack.Tool {
	if reads := readsOf(p, evidence); len(reads) > 0 && r.since(revisionReadAdvice) {
		return reads
	}
	return p.Yielders(evidence)
}

// advisedIDs is advisedTools as text. It is for the tools that identify a user, which may well be writes, as a login is.
func (r Request) advisedIDs(p *pack.Pack, evidence string) string {
	return toolIDs(r.advisedTools(p, evidence))
}

// unlessOnlyWrites returns advice to get some evidence, unless following it would mean making a write.
func (r Request) unlessOnlyWrites(p *pack.Pack, evidence, advice string) string {
	identifies := slices.ContainsFunc(slices.Collect(maps.Values(p.Ties)), func(tie pack.Source) bool {
		return tie.Kind == pack.FromEvidence && tie.Name == evidence
	})
	if !r.since(revisionReadAdvice) || identifies || len(p.Yielders(evidence)) == 0 || len(readsOf(p, evidence)) > 0 {
		return advice
	}
	return onlyWrites(p, evidence)
}

func onlyWrites(p *pack.Pack, evidence string) string {
	return fmt.Sprintf("Only a write gives it (%s). Unless the user asked for that, tell them that this cannot be done.",
		yielderIDs(p, evidence))
}
