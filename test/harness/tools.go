package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Output runs a command and returns its standard output. The error holds all that it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), nil
}

// Tool returns where hack/tools.sh has a tool, which it fetches if need be.
func (p *Programs) Tool(ctx context.Context, name string) (string, error) {
	out, err := Output(exec.CommandContext(ctx, filepath.Join(p.Root, "hack", "tools.sh"), name))
	return strings.TrimSpace(out), err
}

// NeedTool is Tool for a test. Without the tool the test is skipped, or failed when CI is set.
func (p *Programs) NeedTool(t *testing.T, name string) string {
	t.Helper()
	path, err := p.Tool(t.Context(), name)
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// Health is what Argo CD makes of an object.
type Health struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// The states of Health that Writ's checks give.
const (
	Healthy     = "Healthy"
	Progressing = "Progressing"
	Degraded    = "Degraded"
)

// HealthChecks is the file that teaches Argo CD Writ's kinds, from the root of the checkout.
const HealthChecks = "config/argocd/argocd-cm.yaml"

var healthReport = regexp.MustCompile(`(?s)STATUS: (\w+)\nMESSAGE: (.*)\n`)

// ArgoHealth runs the argocd program in a directory on a manifest, with the health checks
// in a ConfigMap's file. It needs no cluster.
func ArgoHealth(t *testing.T, argoDir, configMap string, manifest []byte) Health {
	t.Helper()
	file := filepath.Join(t.TempDir(), "object.yaml")
	if err := os.WriteFile(file, manifest, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(argoDir, "argocd"),
		"admin", "settings", "resource-overrides", "health", file, "--argocd-cm-path", configMap)
	cmd.Env = []string{"HOME=" + filepath.Dir(file)}
	out, err := Output(cmd)
	// It also exits 0 when it has no check for the kind.
	report := healthReport.FindStringSubmatch(out)
	if err != nil || report == nil {
		t.Fatalf("argocd gave no health: %v\n%s", err, out)
	}
	return Health{Status: report[1], Message: report[2]}
}
