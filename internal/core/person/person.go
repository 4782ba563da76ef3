// Package person decides whether two names belong to the same person. Kubernetes, the console and a Release's issuer may
// each use a different name.
//
// When in doubt it answers "the same", so use it only to exclude people, never to grant access.
package person

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Claims returns the claims in which identity providers put a user's id or login name.
func Claims() []string {
	return []string{"sub", "email", "preferred_username", "username", "cognito:username", "upn", "unique_name", "oid", "uid", "login"}
}

// Same reports whether two names are one person's, whatever their prefix and case.
func Same(a, b string) bool {
	a, b = unprefixed(a), unprefixed(b)
	return a != "" && strings.EqualFold(a, b)
}

// Overlap reports whether any name in one list is the Same as any in the other.
func Overlap(names, others []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return Same(name, other) })
	})
}

// Count returns how many different people the names belong to.
func Count(names []string) int {
	var count int
	for i := range names {
		if !Overlap(names[i:i+1], names[:i]) {
			count++
		}
	}
	return count
}

// unprefixed drops what an authenticator puts before a name, such as oidc:, ISSUER#, DOMAIN\ or the path of an ARN.
func unprefixed(name string) string {
	name = strings.TrimSpace(norm.NFKC.String(name))
	if strings.HasPrefix(name, "system:") {
		// Kubernetes' own names have one spelling, and service accounts in two namespaces are not the same.
		return name
	}
	// # is a separator only after an issuer URL, because the names of Entra's guest users end in #EXT#@TENANT.
	if issuer, subject, _ := strings.Cut(name, "#"); subject != "" && strings.Contains(issuer, "://") {
		name = subject
	}
	return name[strings.LastIndexAny(strings.TrimRight(name, `:/\`), `:/\`)+1:]
}
