package importer_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

// head begins a document that needs only its paths.
const head = "openapi: 3.0.3\nservers: [{url: 'https://shop.example'}]\n"

// project is a user's directory, with documents in api/ and the import in shop/.
type project struct {
	*testing.T
	importer.Request
	root, refRoot string
}

func newProject(t *testing.T) *project {
	root := t.TempDir()
	return &project{T: t, root: root, Request: importer.Request{
		Dir: filepath.Join(root, "shop"), Now: time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC),
		Settings: importer.Settings{Name: "shop", Approvers: []string{"finance-lead"}},
	}}
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) save(name, text string) {
	p.Helper()
	path := filepath.Join(p.root, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o700))
	p.must(os.WriteFile(path, []byte(text), 0o600))
}

// files returns the text of each file of the import.
func (p *project) files() map[string]string {
	p.Helper()
	files := map[string]string{}
	entries, _ := os.ReadDir(p.Dir)
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(p.Dir, entry.Name()))
		p.must(err)
		files[entry.Name()] = string(text)
	}
	return files
}

func (p *project) edit(name, old, replacement string) {
	p.Helper()
	text := p.files()[name]
	if !strings.Contains(text, old) {
		p.Fatalf("%s lacks %q:\n%s", name, old, text)
	}
	p.save("shop/"+name, strings.Replace(text, old, replacement, 1))
}

func (p *project) try(document string) (*importer.Plan, error) {
	p.save("api/openapi.yaml", document)
	return p.tryAt(filepath.Join(p.root, "api", "openapi.yaml"))
}

func (p *project) tryAt(location string) (*importer.Plan, error) {
	source, err := importer.OpenAPI(p.Context(), location, p.refRoot, p.Settings)
	if err != nil {
		return nil, err
	}
	plan, err := importer.NewPlan(p.Context(), source, p.Request)
	if err != nil {
		return nil, err
	}
	p.Read, p.Write, p.Now = nil, nil, p.Now.Add(time.Hour)
	return plan, plan.Write()
}

func (p *project) load(document string) *importer.Plan {
	p.Helper()
	plan, err := p.try(document)
	p.must(err)
	return plan
}

// capabilities returns those on disk, by tool name.
func (p *project) capabilities() map[string]spec.Capability {
	p.Helper()
	objects, err := manifest.Read("capabilities.yaml", bytes.NewBufferString(p.files()["capabilities.yaml"]))
	p.must(err)
	found := map[string]spec.Capability{}
	for _, object := range objects {
		found[object.Capability.Tool] = *object.Capability
	}
	return found
}

func (p *project) wantText(got string, wants ...string) {
	p.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			p.Errorf("want %q in:\n%s", want, got)
		}
	}
}
