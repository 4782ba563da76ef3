package client

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestAHintNamesARoleThatGrantsTheRequest(t *testing.T) {
	for role, endpoints := range roles {
		text, err := os.ReadFile("../../config/roles/" + strings.ReplaceAll(strings.TrimPrefix(role, "writ-"), "-", "_") + ".yaml")
		for _, endpoint := range endpoints {
			resource := endpoint.Path()
			if err != nil || !regexp.MustCompile(`resources: .*[\[ ]`+resource+`[,\]]`).Match(text) {
				t.Errorf("%s does not grant %s: %v", role, resource, err)
			}
		}
	}
}
