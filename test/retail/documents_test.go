package retail

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract/contracttest"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestEachShortExampleFitsAScreenAndDerivesAValidDocument(t *testing.T) {
	for _, example := range []string{"retail", "airline", "refund"} {
		t.Run(example, func(t *testing.T) {
			policy, _, _ := bytes.Cut(readExample(example, "pack.yaml"), []byte("\n  cases:"))
			if lines := bytes.Count(bytes.TrimSpace(policy), []byte("\n")) + 1; lines > 70 {
				t.Errorf("the pack has %d lines without its cases, and should have at most 70", lines)
			}
			contracttest.Validate(t, "context-pack.v2", must(canon.Marshal(loadPin(t, example).Pack.Doc)))
		})
	}
}

func readExample(example, name string) []byte {
	return must(os.ReadFile(filepath.Join("..", "..", "examples", example, name)))
}

func loadPin(t testing.TB, example string) *pack.Pin {
	t.Helper()
	objects := func(name string) []manifest.Object {
		return must(manifest.Read(name, bytes.NewReader(readExample(example, name))))
	}
	fixture := packtest.Fixture{Pack: *objects("pack.yaml")[0].Pack}
	for _, object := range objects("capabilities.yaml") {
		fixture.Capabilities = append(fixture.Capabilities, object.Capability.Definition)
	}
	return fixture.Pin(t)
}
