package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/writ-dev/writ/internal/core/canon"
)

// User is the person for whom a run acts.
type User struct {
	UserID     string      `json:"user_id"`
	Role       string      `json:"role,omitempty"`
	Delegation *Delegation `json:"delegation,omitempty"`
	// Extra holds the object's other members, which rules may read.
	Extra map[string]json.RawMessage `json:"-"`
}

// Delegation is what a user lets the agent do.
type Delegation struct {
	// AuthType is oauth2, saml, oidc or service.
	AuthType string       `json:"auth_type"`
	Scopes   List[string] `json:"scopes"`
	Subject  string       `json:"subject"`
	TokenRef string       `json:"token_ref,omitempty"`
}

// Agent is the workload that acts in a run.
type Agent struct {
	AgentID          string `json:"agent_id"`
	WorkloadIdentity string `json:"workload_identity"`
	Role             string `json:"role"`
	// Extra holds the object's other members, which rules may read.
	Extra map[string]json.RawMessage `json:"-"`
}

// Principal is one link in a chain of delegation.
type Principal struct {
	// Kind is user, service, agent or automation.
	Kind     string `json:"kind"`
	ID       string `json:"id"`
	TenantID string `json:"tenant_id,omitempty"`
	Display  string `json:"display,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (u User) MarshalJSON() ([]byte, error) {
	type plain User
	return marshalOpen(plain(u), u.Extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (u *User) UnmarshalJSON(data []byte) error {
	*u = User{}
	return unmarshalOpen(data, &u.Extra,
		member{"user_id", &u.UserID}, member{"role", &u.Role}, member{"delegation", &u.Delegation})
}

// MarshalJSON implements json.Marshaler.
func (a Agent) MarshalJSON() ([]byte, error) {
	type plain Agent
	return marshalOpen(plain(a), a.Extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Agent) UnmarshalJSON(data []byte) error {
	*a = Agent{}
	return unmarshalOpen(data, &a.Extra,
		member{"agent_id", &a.AgentID}, member{"workload_identity", &a.WorkloadIdentity}, member{"role", &a.Role})
}

// marshalOpen writes a struct's fields and extra as one object. The fields win.
func marshalOpen(fields any, extra map[string]json.RawMessage) ([]byte, error) {
	data, err := marshal(fields)
	if err != nil || len(extra) == 0 {
		return data, err
	}
	members := maps.Clone(extra)
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	return marshal(members)
}

type member struct {
	name  string
	field any
}

// unmarshalOpen reads the known members of an object, and keeps the rest in extra.
func unmarshalOpen(data []byte, extra *map[string]json.RawMessage, known ...member) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return errors.New("must be an object")
	}
	for _, m := range known {
		value, ok := members[m.name]
		if !ok {
			continue
		}
		if err := canon.Unmarshal(value, m.field); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		delete(members, m.name)
	}
	if len(members) > 0 {
		*extra = members
	}
	return nil
}
