package retail

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/core/pack"
)

func TestEachShortExampleFitsAScreenAndDerivesAValidDocument(t *testing.T) {
	for _, example := range []string{"retail", "airline", "refund"} {
		t.Run(example, func(t *testing.T) {
			read := func(name string) []byte { return must(os.ReadFile(filepath.Join("..", "..", "examples", example, name))) }
			objects := func(name string) []manifest.Object { return must(manifest.Read(name, bytes.NewReader(read(name)))) }
			check := func(faults contract.Faults) {
				if len(faults) > 0 {
					t.Fatal(faults)
				}
			}
			policy, _, _ := bytes.Cut(read("pack.yaml"), []byte("\n  cases:"))
			if lines := bytes.Count(bytes.TrimSpace(policy), []byte("\n")) + 1; lines > 70 {
				t.Errorf("the pack has %d lines without its cases, and should have at most 70", lines)
			}

			var capabilities []*pack.Capability
			for _, object := range objects("capabilities.yaml") {
				capability, faults := pack.LoadCapability(object.Capability.Definition)
				check(faults)
				capabilities = append(capabilities, capability)
			}
			loaded, faults := pack.Load(*objects("pack.yaml")[0].Pack)
			check(faults)
			pin, faults := pack.NewPin(loaded, capabilities)
			check(faults)
			contracttest.Validate(t, "context-pack.v2", must(canon.Marshal(pin.Pack.Doc)))
		})
	}
}
