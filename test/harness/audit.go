package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// StopAndReplay deletes the custom resources in an admin's namespace, exports its records, and stops the cluster.
// Then it verifies the pack and replays it. It returns how many records there are, if all are equal.
func (c *Cluster) StopAndReplay(ctx context.Context, admin *User) (records int, err error) {
	dir, err := os.MkdirTemp("", "writ-audit-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	pack, key := filepath.Join(dir, "pack.gz"), filepath.Join(dir, "writ.pem")
	var decisions, keys string
	for _, step := range []struct {
		into *string
		args []string
	}{
		{new(string), []string{"delete", "releases,contextpacks,capabilities,approvalgates", "--all"}},
		{&decisions, []string{"get", "decisions", "-o=name"}},
		{new(string), []string{"writ", "export", pack, "--payloads"}},
		{&keys, []string{"writ", "keys"}},
	} {
		if *step.into, err = admin.Kubectl(ctx, step.args...); err != nil {
			return 0, err
		}
	}
	if err := errors.Join(os.WriteFile(key, []byte(keys), 0o600), c.Stop(nil)); err != nil {
		return 0, err
	}

	var found struct {
		Records int
		Counts  struct{ Equal int }
	}
	for _, verb := range [][]string{{"verify"}, {"replay", "--all"}} {
		plugin := exec.CommandContext(ctx, filepath.Join(c.Bin(), "kubectl-writ"), append(verb, "--pack", pack, "--key", key, "-o=json")...)
		plugin.Env, plugin.Stderr = []string{}, os.Stderr
		out, err := plugin.Output()
		if err = errors.Join(err, json.Unmarshal(out, &found)); err != nil {
			return 0, fmt.Errorf("kubectl writ %s: %w\n%s", verb[0], err, out)
		}
	}
	if listed := strings.Count(decisions, "\n"); found.Counts.Equal != found.Records || found.Records < listed {
		return 0, fmt.Errorf("the ledger listed %d decisions, the pack holds %d records, and %d replay equal",
			listed, found.Records, found.Counts.Equal)
	}
	return found.Records, nil
}
