package model

import (
	"slices"
	"time"
)

// Grant bounds a run that acts on authority which it was handed: by a parent, or by a mandate.
type Grant struct {
	// Ancestors start with the root.
	Ancestors []Principal `json:"ancestors,omitempty"`
	// Mandate and Job are those of the wake that the run is, or descends from.
	Mandate      string   `json:"mandate,omitempty"`
	Job          string   `json:"job,omitempty"`
	Capabilities []string `json:"capabilities"`
	// Subjects are the only ones of their types that a call or a result may be about.
	Subjects Subjects  `json:"subjects,omitempty"`
	NotAfter time.Time `json:"not_after"`
}

// Principal is one agent in one run.
type Principal struct {
	Run            string `json:"run"`
	ServiceAccount string `json:"service_account"`
}

// Covers reports whether the grant has a capability. A nil one has all.
func (g *Grant) Covers(capability string) bool {
	return g == nil || slices.Contains(g.Capabilities, capability)
}

// Ancestry returns the runs above this one, the root first.
func (r *Run) Ancestry() []Principal {
	if r.Grant == nil {
		return nil
	}
	return r.Grant.Ancestors
}

func (r *Run) AncestorIDs() (ids []string) {
	for _, ancestor := range r.Ancestry() {
		ids = append(ids, ancestor.Run)
	}
	return ids
}

// RootOwner owns the run at the top of this one's tree. What binds an owner is keyed on it, so that delegating escapes nothing.
func (r *Run) RootOwner() Owner {
	owner := r.Owner
	if above := r.Ancestry(); len(above) > 0 {
		owner.ServiceAccount = above[0].ServiceAccount
	}
	return owner
}

// Agents returns the Kubernetes usernames of the run's agent and of those above it, the root's first.
func (r *Run) Agents() (names []string) {
	for _, ancestor := range r.Ancestry() {
		names = append(names, Owner{Namespace: r.Owner.Namespace, ServiceAccount: ancestor.ServiceAccount}.Agent())
	}
	return append(names, r.Owner.Agent())
}

// Reaches reports whether a run under the grant may see what is about some subjects.
func (g *Grant) Reaches(subjects Subjects) bool { return g == nil || !Disagree(g.Subjects, subjects) }

func (g *Grant) Confines(kind string) bool { return g != nil && g.Subjects[kind] != "" }

// Share is the part of a run's budget that it has given to its children. It never comes back.
type Share struct {
	ToolCalls int64 `json:"tool_calls,omitempty"`
	Tokens    int64 `json:"tokens,omitempty"`
	Cost      Cost  `json:"cost,omitempty"`
}
