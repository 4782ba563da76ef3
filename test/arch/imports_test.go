package arch

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	module = "github.com/writ-dev/writ/"
	core   = module + "internal/core"
	opa    = "github.com/open-policy-agent/opa"
)

// layers lists the module's directories, lowest first. A package may not import
// one from a later row.
var layers = [][]string{
	{"api/spec", "internal/version", "internal/testshared", "internal/visible", "internal/memo", "internal/inflight"},
	{"api/v1alpha1", "api/ledger"},
	{"internal/client", "internal/core/canon", "internal/core/jsonlogic", "internal/core/person", "internal/core/rego"},
	{"internal/core/contract", "internal/core/redact"},
	{"internal/core/pack", "internal/core/idp"},
	{"internal/core/compile", "internal/core/record"},
	{"internal/core/authorize", "internal/core/graph"},
	{"internal/core/memory", "internal/core/profile", "internal/core/replay"},
	{"internal/core/promotion", "internal/core/readiness"},
	{"internal/gateway/mcpwire", "internal/gateway/contain"},
	{"internal/uplink", "internal/manager/identity", "internal/ledger", "internal/gateway/upstream", "internal/cli/manifest"},
	{"internal/manager/checkpoint", "internal/manager/audit", "internal/cli/importer"},
	{"internal/manager/notify"},
	{"internal/runs"},
	{"internal/manager/releases"},
	{"internal/gateway", "internal/manager/apiserver", "internal/manager/cluster", "internal/console"},
	{"internal/cli"},
	{"controllers", "webhooks"},
	{"internal/manager"},
	{"cmd", "examples"},
	{"test", "hack"},
}

// goPackage is what go list says of a package, leaving out its tests.
type goPackage struct {
	ImportPath, Dir        string
	GoFiles, Imports, Deps []string
}

var listPackages = sync.OnceValues(func() ([]byte, error) {
	list := exec.Command("go", "list", "-json=ImportPath,Dir,GoFiles,Imports,Deps", module+"...")
	list.Stderr = os.Stderr
	return list.Output()
})

// packages returns the packages at or below a path, of which there must be some.
func packages(t *testing.T, path string) []goPackage {
	t.Helper()
	out, err := listPackages()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	var found []goPackage
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg goPackage
		if err := decoder.Decode(&pkg); err != nil {
			t.Fatal(err)
		}
		if within(pkg.ImportPath, path) {
			found = append(found, pkg)
		}
	}
	if len(found) == 0 {
		t.Fatalf("there is no package in %s", path)
	}
	return found
}

// within reports whether path is one of roots, or below one.
func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
	})
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(row []string) bool { return within(strings.TrimPrefix(path, module), row...) })
}

func TestPackagesImportOnlyFromLowerLayers(t *testing.T) {
	for _, pkg := range packages(t, module) {
		layer := layerOf(pkg.ImportPath)
		if layer < 0 {
			t.Errorf("%s is in no layer; add it to layers", pkg.ImportPath)
			continue
		}
		for _, imported := range pkg.Imports {
			if within(imported, module) && layerOf(imported) > layer {
				t.Errorf("%s imports %s, from a higher layer", pkg.ImportPath, imported)
			}
		}
	}
}

func TestSharedTypesNeedOnlyTheStandardLibrary(t *testing.T) {
	for _, pkg := range packages(t, module+"api/spec") {
		for _, imported := range pkg.Imports {
			if host, _, _ := strings.Cut(imported, "/"); strings.Contains(host, ".") {
				t.Errorf("%s imports %s", pkg.ImportPath, imported)
			}
		}
	}
}

// corePackages leaves out those that only help tests.
func corePackages(t *testing.T) []goPackage {
	return slices.DeleteFunc(packages(t, core), func(pkg goPackage) bool { return strings.HasSuffix(pkg.ImportPath, "test") })
}

func TestCoreDoesNoIO(t *testing.T) {
	impure := []string{
		"net", "os", "io/ioutil", "syscall", "log", "database", "math/rand", "crypto/rand",
		"k8s.io", "sigs.k8s.io", "github.com/google/uuid", module,
	}
	// net/url and net/netip only parse text.
	pure := []string{"net/url", "net/netip", core, module + "api/spec"}
	for _, pkg := range corePackages(t) {
		for _, imported := range pkg.Imports {
			if within(imported, impure...) && !within(imported, pure...) {
				t.Errorf("%s imports %s; have the caller pass in what it needs", pkg.ImportPath, imported)
			}
		}
	}
}

func TestCoreReadsNoClock(t *testing.T) {
	clocks := []string{"Now", "Since", "Until", "After", "AfterFunc", "Sleep", "Tick", "NewTimer", "NewTicker", "Local"}
	files := token.NewFileSet()
	for _, pkg := range corePackages(t) {
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if selector, ok := node.(*ast.SelectorExpr); ok {
					if from, ok := selector.X.(*ast.Ident); ok && from.Name == "time" && slices.Contains(clocks, selector.Sel.Name) {
						t.Errorf("%s: %s.%s reads the clock; take the time as an argument", files.Position(node.Pos()), from, selector.Sel)
					}
				}
			}
		}
	}
}

func TestHeavyLibrariesHaveOneImporter(t *testing.T) {
	for library, owner := range map[string]string{opa: core + "/rego", "k8s.io/apiserver": module + "internal/manager/apiserver"} {
		for _, pkg := range packages(t, module) {
			for _, imported := range pkg.Imports {
				if within(imported, library) && !within(pkg.ImportPath, owner) {
					t.Errorf("%s imports %s, which only %s may", pkg.ImportPath, imported, owner)
				}
			}
		}
	}
}

func TestGatewayHoldsNoPolicyEngineOrKubernetesClient(t *testing.T) {
	for _, dep := range packages(t, module+"cmd/writ-gateway")[0].Deps {
		if within(dep, opa, "k8s.io", "sigs.k8s.io", module+"internal/ledger") {
			t.Errorf("the gateway links %s", dep)
		}
	}
}
