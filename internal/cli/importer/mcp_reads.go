package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/uri"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// The labels by which --include and --exclude name all resources, or all prompts.
const labelResources, labelPrompts = "kind:resource", "kind:prompt"

// mcpRead is a resource, a template or a prompt that a server listed, or a template that stands for many of its resources.
type mcpRead struct {
	listing
	// Either prompt is set, or resource is.
	prompt   *mcpwire.Prompt
	resource mcpwire.Resource
	// template is nil if resource is no template, or one that cannot be read.
	template *uri.Template
	// covered counts the listed resources that have no Capability of their own, because this template fits them.
	covered int
	// unlisted is set for a template that the server does not have.
	unlisted bool
	// barred is what the template's URIs may not be.
	barred *mcpwire.TextArgument
}

// kindsToList leaves out the lists that the settings exclude, so that a server whose list is broken can be imported.
func kindsToList(s Settings) []spec.MCPKind {
	kinds := []spec.MCPKind{spec.KindTool}
	if !slices.Contains(s.Exclude, labelResources) {
		kinds = append(kinds, spec.KindResource, spec.KindTemplate)
	}
	if !slices.Contains(s.Exclude, labelPrompts) {
		kinds = append(kinds, spec.KindPrompt)
	}
	return kinds
}

// readTitle keeps the names of resources and prompts apart from those of tools, since a server may use one name for all three.
func readTitle(kind spec.MCPKind, name string) string {
	return string(kind) + "_" + strings.Trim(notInToolName.ReplaceAllString(name, "_"), "_")
}

func newResource(resource mcpwire.Resource) *mcpRead {
	address := cmp.Or(resource.URI, resource.URITemplate)
	read := &mcpRead{resource: resource, listing: listing{
		key: "resource " + address, title: readTitle(spec.KindResource, cmp.Or(resource.Name, address)),
		labels: []string{address, labelResources}, safe: true,
	}}
	if strings.Contains(resource.URITemplate, "{") {
		read.template, _ = uri.Parse(address) // Loading its Capability says what is wrong with it.
	}
	return read
}

// readsOf returns what to import of a server's resources and prompts, by key.
func readsOf(listed mcpwire.Listing, s Settings) map[string]*mcpRead {
	var all []*mcpRead
	for _, prompt := range listed.Prompts {
		all = append(all, &mcpRead{prompt: &prompt, listing: listing{
			key: "prompt " + prompt.Name, title: readTitle(spec.KindPrompt, prompt.Name),
			labels: []string{prompt.Name, labelPrompts}, safe: true,
		}})
	}
	all = append(all, chooseResources(listed, s)...)
	reads := map[string]*mcpRead{}
	// Of two with one key the first counts, as it does at a call.
	for _, read := range slices.Backward(all) {
		reads[read.key] = read
	}
	return reads
}

func (m *mcpServer) defineRead(t *tool, read *mcpRead, s Settings) error {
	const maxURI, maxName, maxShort = 2048, 1024, 256
	if text, _ := mcpwire.Encode([]any{read.prompt, read.resource}); m.holdsCredential(text) {
		return errHoldsCredential
	}
	definition := read.resource.Definition()
	t.MCP, t.Connection = &spec.MCPOperation{}, s.connection(m.url)
	if read.prompt != nil {
		definition = read.prompt.Definition()
		t.MCP.Prompt, t.InputSchema = definition.Name, definition.InputSchema
	} else {
		t.MCP.Resource = &spec.MCPResource{
			URI: definition.Name, Name: fmt.Sprintf("%.*s", maxName, read.resource.Name),
			MIMEType: fmt.Sprintf("%.*s", maxShort, read.resource.MIMEType),
		}
		t.InputSchema = read.schema()
	}
	switch {
	case utf8.RuneCountInString(definition.Name) > maxURI || utf8.RuneCountInString(t.MCP.Prompt) > maxShort:
		return errors.New("its URI or name is too long")
	case read.resource.URI != "" && t.MCP.Resource.IsTemplate():
		return errors.New("its URI has a brace, which only a template may")
	case read.unlisted:
		t.notef("it stands for %d listed resources, and lets the agent read any other that fits %s", read.covered, definition.Name)
	case read.covered > 0:
		t.notef("it stands for %d listed resources, which are too many for a Capability each", read.covered)
	}
	// A template with no variables is read as a resource, and is in no list of those.
	if !read.unlisted && (read.resource.URITemplate == "" || t.MCP.Resource.IsTemplate()) {
		t.MCP.Fingerprint = new(definition.Fingerprint())
	}
	t.Title = fmt.Sprintf("%.*s", maxTitle, definition.Title)
	t.describe(definition.Description)
	return nil
}

var errHoldsCredential = errors.New("its definition holds the credential, which the files and the agent must not")

func (m *mcpServer) holdsCredential(definition []byte) bool {
	// A short credential, such as "test", appears in many descriptions by chance.
	const minUniqueLength = 12
	return len(m.credential) >= minUniqueLength && bytes.Contains(definition, []byte(m.credential))
}

// schema returns that of a resource's arguments.
func (r *mcpRead) schema() json.RawMessage {
	arguments := []mcpwire.PromptArgument{{Name: spec.URIArgument}}
	if r.template != nil {
		for _, variable := range r.template.Variables() {
			arguments = append(arguments, mcpwire.PromptArgument{Name: spec.VariableArgument(variable.Name), Required: variable.Required})
		}
	}
	schema := mcpwire.NewTextArguments(arguments)
	address := schema.Properties[spec.URIArgument]
	address.Not, schema.Ordering = r.barred, nil
	schema.Properties[spec.URIArgument] = address
	encoded, _ := mcpwire.Encode(schema)
	return encoded
}
