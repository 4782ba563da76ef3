package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/core/pack"
)

const shop = head + `paths:
  /orders:
    get: {operationId: list, summary: Lists orders., parameters: [{name: page, in: query, schema: {type: integer}}]}
    post: {operationId: create, summary: Makes an order.}
  /refunds:
    post: {operationId: refund, summary: Pays back., parameters: [{name: amount, in: query, schema: {type: integer}}]}
`

func changed(old, replacement string) string { return strings.Replace(shop, old, replacement, 1) }

func (p *project) wantChanges(plan *importer.Plan, want ...string) {
	p.Helper()
	var got []string
	for _, change := range plan.Changes {
		got = append(got, strings.Join(strings.Fields(strings.Join([]string{change.Action, change.Name, change.From, change.To}, " ")), " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.Errorf("changes (-want +got):\n%s", diff)
	}
}

func TestOnlyWhatChangedGetsANewVersion(t *testing.T) {
	p := newProject(t)
	p.load(shop)
	before := p.files()
	p.wantChanges(p.load(changed("Pays back.", "Pays more.")), "changed shop.refund 1.0.0 1.1.0")
	after := p.files()
	p.wantText(after["release.yaml"], "pack: shop@1.0.0", "shop.create@1.0.0", "shop.refund@1.1.0")
	if p.wantText(after["capabilities.yaml"], "name: shop.refund-1.1.0"); after["pack.yaml"] != before["pack.yaml"] {
		t.Error("the pack was rewritten")
	}
	p.Settings.URL = "https://other.example"
	plan := p.load(changed("Pays back.", "Pays more."))
	p.wantChanges(plan, "changed shop.create 1.0.0 1.0.0", "changed shop.list 1.0.0 1.0.0", "changed shop.refund 1.1.0 1.1.0")
	if p.files()["release.yaml"] != after["release.yaml"] {
		t.Error("a new connection moved the pin")
	}
}

func TestEditsAndCommentsSurvive(t *testing.T) {
	p := newDocumentProject(t)
	edits := [][3]string{
		{"capabilities.yaml", "description: Pays back.", "# Ask finance before changing this.\n  description: Refunds an order."},
		{"capabilities.yaml", "amount:\n", "amount:\n        maximum: 500 # our own limit\n"},
		{"capabilities.yaml", `url: "https://shop.example"`, "url:    http://shop:8080"},
		{"pack.yaml", "- capability: shop.refund\n", "- capability: shop.refund\n      context: {amount: args.amount} # for the gate\n"},
		{"pack.yaml", "rationale: The agent", "rationale: Our agent"},
		{"gate.yaml", "users: [finance-lead]", "users: [finance-lead, auditor]"},
		{"release.yaml", "allowedHosts: []", "allowedHosts: [model.example]  # the model"},
	}
	for _, edit := range edits {
		p.edit(edit[0], edit[1], edit[2])
	}
	p.save("shop/pack.yaml", "\ufeff"+strings.ReplaceAll(p.files()["pack.yaml"], "\n", "\r\n"))
	if plan := p.load(shop); len(plan.Files()) > 0 {
		t.Errorf("with no change in the source, wrote %v", plan.Files())
	}
	plan := p.load(changed("Pays back., parameters: [", "Pays., parameters: [{name: note, in: query}, ") + "  /stock: {put: {}}\n")
	p.wantChanges(plan, "added shop.put_stock 1.0.0", "changed shop.refund 1.0.0 1.1.0", "changed shop 1.0.0 1.1.0")
	p.wantText(fmt.Sprint(plan.Notes), `spec.description stays as you edited it; the source now gives "Pays."`)
	files := p.files()
	for _, edit := range edits {
		p.wantText(strings.ReplaceAll(files[edit[0]], "\r\n", "\n"), edit[2])
	}
	p.wantText(files["pack.yaml"], "# The policy:", "capability: put_stock, allow: true, requires_approval_gate: shop-approval}\r\n")
	p.wantText(string(p.capabilities()["refund"].InputSchema), `"note"`)
}

func TestTheUsersWordOnRiskLastsOnlyForThatOperation(t *testing.T) {
	p := newDocumentProject(t)
	p.Read, p.Write = []string{"create"}, []string{"list"}
	p.load(shop)
	plan := p.load(changed("Makes an order.", "Makes two."))
	if got := p.capabilities(); got["create"].Risk.IsWrite() || !got["list"].Risk.IsWrite() {
		t.Errorf("the flags were forgotten: %+v", got)
	}
	p.wantText(fmt.Sprint(plan.Notes), "changed since you called it a read")
	p.load(strings.Replace(changed("post: {operationId: create", "delete: {operationId: create"), "/orders", "/carts", 1))
	if got := p.capabilities(); !got["create"].Risk.IsWrite() || !got["list"].Risk.IsWrite() {
		t.Errorf("after the operations moved: %+v", got)
	}
	p.wantText(p.files()["pack.yaml"], "capability: create, allow: true, requires_approval_gate: shop-approval")
}

func TestTheEditsOfAToolThatGoesAreToldThenAndWhenItComesBack(t *testing.T) {
	p := newProject(t)
	p.load(shop)
	p.edit("capabilities.yaml", "amount:\n", "amount:\n        maximum: 500\n")
	p.load(changed("Pays back.", "Pays more."))
	withoutRefunds, _, _ := strings.Cut(shop, "  /refunds")
	const edit = "your edit: + spec.inputSchema.properties.amount.maximum: 500"
	for i, step := range []struct{ document, want string }{
		{withoutRefunds, "[{refund it is no longer imported, and with it goes " + edit + "}]"},
		{withoutRefunds, "[]"},
		{shop, "[{refund it is back as the source gives it, without " + edit + "}]"},
		{shop, "[]"},
	} {
		if got := fmt.Sprint(p.load(step.document).Notes); got != step.want {
			t.Errorf("import %d noted %s, want %s", i, got, step.want)
		}
	}
}

func TestAStagedReleaseGetsACandidate(t *testing.T) {
	p := newProject(t)
	p.load(shop)
	p.edit("release.yaml", "promotion: OnPass", "promotion: Staged")
	p.load(changed("Pays back.", "Pays more."))
	active, candidate, _ := strings.Cut(p.files()["release.yaml"], "candidate:")
	p.wantText(active, "shop.refund@1.0.0")
	p.wantText(candidate, "shop.refund@1.1.0")
}

func TestAFailedImportChangesNoFile(t *testing.T) {
	withoutRefunds, _, _ := strings.Cut(shop, "  /refunds")
	for reason, c := range map[string]struct{ document, file, old, replacement string }{
		"valid YAML":       {document: shop[:len(shop)-20]},
		"--exclude refund": {document: changed("{name: amount, in: query, schema: {type: integer}}", "{$ref: absent.yaml}")},
		"no pinned tool":   {withoutRefunds, "pack.yaml", "  cases:", "    - {name: ours, tools: [refund]}\n  cases:"},
		"is damaged":       {withoutRefunds, "import.lock", "{", "<<<<<<< HEAD\n{"},
		"unknown field":    {withoutRefunds, "gate.yaml", "  role:", "  rol: a\n  role:"},
		"release.yaml: is": {withoutRefunds, "release.yaml", "spec:", "spec: ["},
		"no longer holds":  {withoutRefunds, "release.yaml", "name: shop\n", "name: other\n"},
	} {
		t.Run(reason, func(t *testing.T) {
			p := newProject(t)
			p.load(shop)
			if c.file != "" {
				p.edit(c.file, c.old, c.replacement)
			}
			before := p.files()
			_, err := p.try(c.document)
			p.wantText(fmt.Sprint(err), reason)
			if diff := cmp.Diff(before, p.files()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAFirstImportOverwritesNothing(t *testing.T) {
	p := newProject(t)
	p.save("shop/pack.yaml", "# mine\n")
	_, err := p.try(shop)
	if p.wantText(fmt.Sprint(err), "pack.yaml exists"); len(p.files()) != 1 {
		t.Errorf("got the files %v", p.files())
	}
}

func TestObjectsMayMoveToOtherFiles(t *testing.T) {
	p := newProject(t)
	p.load(shop)
	p.must(os.Rename(filepath.Join(p.Dir, "capabilities.yaml"), filepath.Join(p.Dir, "tools.yml")))
	p.load(changed("Pays back.", "Pays more."))
	p.wantText(p.files()["tools.yml"], "Pays more.")
}

// However tools come, go and change, no version and no name of an object comes to mean a second content.
func TestAnyHistoryOfImportsCanBeApplied(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		p := newProject(t)
		seen := map[string]string{}
		once := func(key, value string) {
			if earlier, ok := seen[key]; ok && earlier != value {
				r.Fatalf("%s was %s, and is now %s", key, earlier, value)
			}
			seen[key] = value
		}
		for range 3 {
			document := head + "paths:\n  /fixed: {get: {}}\n"
			for _, path := range rapid.SliceOfNDistinct(rapid.IntRange(0, 2), 0, 2, rapid.ID).Draw(r, "paths") {
				document += fmt.Sprintf("  /p%d: {%s: {operationId: %s}}\n", path,
					rapid.SampledFrom([]string{"get", "post"}).Draw(r, "method"), rapid.SampledFrom([]string{"a_b", "a-b", "c"}).Draw(r, "id"))
			}
			if plan := p.load(document); len(plan.Notes) > 0 {
				r.Fatalf("got the notes %v", plan.Notes)
			}
			for name, capability := range p.capabilities() {
				digest, err := pack.CapabilityDigest(capability.Definition)
				p.must(err)
				once(strings.ReplaceAll(name, "_", "-")+"@"+capability.Version, digest)
				p.wantText(p.files()["release.yaml"], capability.ID+"@"+capability.Version)
			}
		}
	})
}
