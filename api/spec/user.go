package spec

import "encoding/json"

// User is what a verified bearer token proves.
type User struct {
	ID     string   `json:"id"`
	Issuer string   `json:"issuer,omitempty"`
	Role   string   `json:"role,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
	// Claims holds only what the pack reads from the token, under the pack's names.
	Claims map[string]json.RawMessage `json:"claims,omitempty"`
	// Usernames are the names under which Kubernetes may know this person.
	Usernames []string `json:"usernames,omitempty"`
}
