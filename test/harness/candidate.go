package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Replace replaces each old text by the new one that follows it, and fails if one is not there.
func Replace(text string, oldNew ...string) (string, error) {
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			return "", fmt.Errorf("the example no longer holds %q", oldNew[i])
		}
	}
	return strings.NewReplacer(oldNew...).Replace(text), nil
}

// LooserPack returns the refund example's pack.yaml as another version, which
// pays up to INR 5,000 without approval. One case is changed to match.
func (p *Programs) LooserPack(version string) (string, error) {
	text, err := os.ReadFile(filepath.Join(p.Root, "examples", "refund", "pack.yaml"))
	if err != nil {
		return "", err
	}
	return Replace(string(text),
		"name: refunds-1.0.0", "name: refunds-"+version,
		"pack_version: 1.0.0", "pack_version: "+version,
		"refund_amount}, 3000]", "refund_amount}, 5000]",
		"Above INR 3,000", "Above INR 5,000",
		"a refund of 4,200 waits for finance, and is paid once", "a refund of 4,200 is paid at once, and only once",
		"idempotency_key: a}, expect: pending}", "idempotency_key: a}, expect: allow}",
		"        - {call: payments.refund, args: *large, approver: approves, expect: allow}\n", "")
}
