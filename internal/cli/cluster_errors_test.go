package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestAHintNamesARoleThatGrantsTheRequest(t *testing.T) {
	for resource, role := range grantedBy {
		text, err := os.ReadFile("../../config/roles/" + strings.ReplaceAll(strings.TrimPrefix(role, "writ-"), "-", "_") + ".yaml")
		if err != nil || !regexp.MustCompile(`resources: .*[\[ ]`+resource+`[,\]]`).Match(text) {
			t.Errorf("%s does not grant %s: %v", role, resource, err)
		}
	}
}
