package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"

	people "github.com/writ-dev/writ/internal/core/person"
	"github.com/writ-dev/writ/internal/visible"
)

// person is someone as Kubernetes knows them.
type person struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
	// Aliases are the user's names at the OIDC provider. A run may know the user by any of them.
	// They are sent with a vote or a resolution, because the API server passes on only Name.
	Aliases []string `json:"aliases,omitempty"`
}

// person reads the claims of an ID token that has been verified.
func (s *Settings) person(claims map[string]json.RawMessage) (p person, err error) {
	var username string
	if json.Unmarshal(claims[s.UsernameClaim], &username) != nil {
		return p, fmt.Errorf("the provider's token has no text in the claim %s; "+
			"an admin must check the scopes and the username claim", s.UsernameClaim)
	}
	if verified, stated := claims["email_verified"]; s.UsernameClaim == "email" && stated && string(verified) != "true" {
		return p, errors.New("the provider has not verified your email address")
	}
	if p.Name, err = kubernetesName(s.UsernamePrefix, username); err != nil {
		return p, err
	}
	p.Aliases = []string{username}
	for _, claim := range people.Claims() {
		var alias string
		if json.Unmarshal(claims[claim], &alias) == nil && alias != "" && !slices.Contains(p.Aliases, alias) {
			p.Aliases = append(p.Aliases, alias)
		}
	}
	// Like an audience, the claim may be one string or a list.
	var groups jwt.Audience
	if claim := claims[s.GroupsClaim]; claim != nil && string(claim) != "null" && json.Unmarshal(claim, &groups) != nil {
		return p, fmt.Errorf("the claim %s is not a list of names", s.GroupsClaim)
	}
	for _, group := range s.Groups {
		if slices.Contains(groups, group) {
			p.Groups = append(p.Groups, s.GroupsPrefix+group)
		}
	}
	return p, nil
}

// isAnyOf reports whether the person goes by one of the names.
func (p person) isAnyOf(names ...string) bool {
	return people.Overlap(append([]string{p.Name}, p.Aliases...), names)
}

// kubernetesName refuses Kubernetes' own names, and any that an HTTP header would not carry unchanged.
func kubernetesName(prefix, name string) (string, error) {
	whole := prefix + name
	switch {
	case strings.HasPrefix(name, "system:") || strings.HasPrefix(whole, "system:"):
		return "", fmt.Errorf("%q is refused, since names that start with system: are Kubernetes' own", name)
	case name == "" || strings.TrimSpace(whole) != whole || visible.Text(whole) != whole:
		return "", fmt.Errorf("%q is refused, since it is empty, has a space at one end or holds a hidden character", name)
	}
	return whole, nil
}
