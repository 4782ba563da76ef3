// Package console tests the console in Chromium, against the real manager, API server and an OIDC provider.
//
// All tests share one control plane and one Chromium. Each has its own namespace, window and cookies.
package console

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

var (
	cluster *harness.Cluster
	// origin is the manager's console, and chromiumPath is the browser's program.
	origin, chromiumPath string
)

// The groups of the provider. Each holds one of Writ's roles in every test's namespace.
const (
	auditors        = "auditors"
	viewers         = "viewers"
	releaseManagers = "release-managers"
)

func person(name string, groups ...string) map[string]any {
	return map[string]any{"email": name + "@shop.example", "email_verified": true, "groups": groups}
}

var people = map[string]map[string]any{
	"finance-lead":    person("finance-lead", harness.FinanceLeads),
	"head-of-finance": person("head-of-finance", harness.FinanceLeads, auditors, releaseManagers),
	// The warehouse lead has an approver's RBAC, but is in no gate. The provider's word that they are an admin is not taken.
	"warehouse-lead": person("warehouse-lead", harness.WarehouseLeads, "system:masters"),
	"support-rep":    person("support-rep", harness.FinanceLeads),
	"auditor":        person("auditor", auditors),
	"viewer":         person("viewer", viewers),
	"visitor":        person("visitor"),
}

func TestMain(m *testing.M) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil && chromiumPath == "" {
			chromiumPath = path
		}
	}
	switch {
	case chromiumPath != "":
		harness.MainWith(m, &cluster, start)
	case os.Getenv("CI") != "":
		log.Fatal("chromium is not on PATH, and CI is set")
	default:
		m.Run() // Each test skips, and says why.
	}
}

var groups = []string{harness.FinanceLeads, harness.WarehouseLeads, auditors, viewers, releaseManagers}

// start runs the OIDC provider, a manager that serves the console, and Chromium.
func start(ctx context.Context, programs *harness.Programs) (*harness.Cluster, error) {
	address, err := harness.FreeAddress()
	if err != nil {
		return nil, err
	}
	origin = "http://" + address.String()
	login, err := harness.ServeLogin(people)
	if err != nil {
		return nil, err
	}
	options := harness.ManagerOptions{
		Env: []string{"WRIT_CONSOLE_CLIENT_SECRET=" + login.ClientSecret},
		Flags: []string{
			"--console-url=" + origin, "--console-bind-address=" + address.String(),
			"--console-oidc-issuer=" + login.Issuer, "--console-oidc-client-id=" + login.ClientID,
		},
	}
	for _, group := range groups {
		options.Flags = append(options.Flags, "--console-oidc-group="+group)
	}
	cluster, err := harness.StartWith(ctx, programs, options)
	if err != nil {
		login.Close()
		return nil, err
	}
	cluster.OnStop(func() error { login.Close(); return nil })
	if err := grantImpersonation(ctx, cluster); err != nil {
		return nil, cluster.Stop(err)
	}
	if err := startChromium(cluster); err != nil {
		return nil, cluster.Stop(err)
	}
	return cluster, nil
}

// grantImpersonation does as the manual says for an install from config/.
func grantImpersonation(ctx context.Context, cluster *harness.Cluster) error {
	apply := []string{"apply", "-f", filepath.Join("config", "console", "rbac.yaml")}
	for _, role := range []string{"viewer", "approver", "auditor", "release_manager", "corrector", "mandate_owner", "data_steward", "resolver"} {
		apply = append(apply, "-f", filepath.Join("config", "roles", role+".yaml"))
	}
	role := []string{"create", "clusterrole", "writ-console-groups", "--verb=impersonate", "--resource=groups"}
	for _, group := range groups {
		role = append(role, "--resource-name=oidc:"+group)
	}
	for _, args := range [][]string{
		apply, role,
		{"create", "clusterrolebinding", "writ-console-groups", "--clusterrole=writ-console-groups", "--serviceaccount=writ-system:writ-manager"},
	} {
		if _, err := cluster.Admin.Kubectl(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
