package client

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
)

func TestPermissionsFollowTheWildcardsOfRBAC(t *testing.T) {
	for resource, want := range map[string]bool{"approvals/approve": true, "*": true, "*/approve": true, "approvals": false, "approvals/deny": false} {
		r := Permissions{ResourceRules: []authorizationv1.ResourceRule{{Verbs: []string{"create"}, APIGroups: []string{"ledger.writ.dev"}, Resources: []string{resource}}}}
		if r.Allow("create", Approve) != want || r.Allow("get", Approve) || r.Allow("create", Releases) {
			t.Errorf("a rule for %s is misread", resource)
		}
	}
}
