package authorize

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// CheckMandate says why a pack does not allow a mandate, or returns nil.
func CheckMandate(m model.Mandate, p *pack.Pack) *spec.Reason {
	allowed := p.Spec.Runs.Mandates
	if allowed == nil {
		return refuse(CodeMandateRefused, "runs.mandates", "%s allows no mandates.", p.Version).fix("Its owner can set spec.runs.mandates.").because()
	}
	longest, most := allowed.MaxLifetime.Or(90*24*time.Hour), newBudget(p.Spec.Runs.Budget).ToolCalls
	switch lifetime := m.ExpiresAt.Sub(m.GrantedAt); {
	case len(m.Capabilities) == 0 || slices.ContainsFunc(m.Capabilities, func(id string) bool { return !slices.Contains(allowed.Capabilities, id) }):
		return refuse(CodeMandateRefused, "runs.mandates.capabilities", "%s lets a mandate have only %v.", p.Version, allowed.Capabilities).
			fix("Grant one or more of those.").because()
	case lifetime <= 0 || lifetime > longest:
		return refuse(CodeMandateRefused, "runs.mandates.maxLifetime", "%s lets a mandate last at most %s.", p.Version, longest).
			fix("Give it a lifetime within that.").because()
	case m.CallsPerWake < 1 || m.CallsPerWake > most || m.MaxWakes < 0:
		return refuse(CodeMandateRefused, "runs.budget.toolCalls", "%s lets a wake send from 1 to %d calls.", p.Version, most).
			fix("Give it a budget within that.").because()
	}
	return checkSubjects(p, m.Subjects).because()
}

// OpenWake opens the run of one Job. run is as for Open. A wake that may do nothing
// gets a run all the same, with no budget, in which its calls are refused on the record.
func OpenWake(m model.Mandate, pin *pack.Pin, run model.Run, job string, stops []model.Stop) (*model.Run, *Opening, *spec.Reason) {
	p, owner := pin.Pack, &spec.User{ID: m.Owner, Issuer: "kubernetes", Usernames: []string{m.Owner}, Claims: map[string]json.RawMessage{}}
	run.Grant = &model.Grant{Mandate: m.ID, Job: job, Capabilities: []string{}, Subjects: m.Subjects, NotAfter: m.ExpiresAt}
	// The pack that serves now may allow less than the one under which the mandate was granted.
	if allowed := p.Spec.Runs.Mandates; allowed != nil {
		owner.Role = allowed.Role
		for _, id := range m.Capabilities {
			if tool := pin.Tool(id); tool != nil && slices.Contains(allowed.Capabilities, id) {
				run.Grant.Capabilities, owner.Scopes = append(run.Grant.Capabilities, id), append(owner.Scopes, tool.Capability.Spec.Scopes...)
			}
		}
	}
	for kind, source := range p.Ties {
		if id, given := m.Subjects[kind]; given && source.Kind == pack.FromToken {
			owner.Claims[source.Name] = mustJSON(id)
		}
	}
	calls := m.CallsPerWake
	if m.State(stops, run.OpenedAt) != model.MandateActive {
		calls = 0
	}
	woken, opening, _, reason := Open(pin, run, owner, Proposal{Budget: spec.Budget{ToolCalls: &calls}})
	return woken, opening, reason
}
