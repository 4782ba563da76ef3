// Package packaging checks the chart, the kustomize bases and what a release consists of, without a cluster.
package packaging

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const checkout = "../.."

// try runs a program in a directory, with more variables, and returns its standard output.
func try(t *testing.T, dir string, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	// Without this, make would take the variables of a make that runs these tests.
	cmd.Env = append(append(os.Environ(), "MAKEFLAGS=", "CGO_ENABLED=0"), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w\n%s%s", err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func runIn(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	out, err := try(t, dir, env, program, args...)
	if err != nil {
		t.Fatalf("%s %s: %v", program, strings.Join(args, " "), err)
	}
	return out
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return runIn(t, checkout, nil, program, args...)
}

func helm(t *testing.T) string { return run(t, "hack/tools.sh", "helm") }

func kubectl(t *testing.T) string {
	return filepath.Join(run(t, "hack/tools.sh", "control-plane"), "kubectl")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%.4000s", want, got)
		}
	}
}
