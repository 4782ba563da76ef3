package mcpwire

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// The methods of resources and prompts.
const (
	MethodListResources    = "resources/list"
	MethodListTemplates    = "resources/templates/list"
	MethodRead             = "resources/read"
	MethodSubscribe        = "resources/subscribe"
	MethodUnsubscribe      = "resources/unsubscribe"
	MethodListPrompts      = "prompts/list"
	MethodGetPrompt        = "prompts/get"
	MethodComplete         = "completion/complete"
	MethodListen           = "subscriptions/listen"
	MethodListening        = "notifications/subscriptions/acknowledged"
	MethodUpdated          = "notifications/resources/updated"
	MethodResourcesChanged = "notifications/resources/list_changed"
	MethodPromptsChanged   = "notifications/prompts/list_changed"
)

// CodeNoResource is the error for a resource that does not exist. The stateless revision uses CodeInvalidParams instead.
const CodeNoResource = -32002

// IsCall reports whether a method is one that a Capability governs.
func IsCall(method string) bool {
	return method == MethodCall || method == MethodRead || method == MethodGetPrompt
}

// Target returns what the header Mcp-Name holds in a request for which IsCall holds.
func (p Params) Target(method string) string {
	if method == MethodRead {
		return p.URI
	}
	return p.Name
}

// ListChanges returns the notifications that a client wants when its lists change.
func (s Subscription) ListChanges() (methods []string) {
	if s.ToolsListChanged {
		methods = append(methods, MethodListChanged)
	}
	if s.ResourcesListChanged {
		methods = append(methods, MethodResourcesChanged)
	}
	if s.PromptsListChanged {
		methods = append(methods, MethodPromptsChanged)
	}
	return methods
}

// Offers is what a server says that it has besides tools.
type Offers struct {
	Resources *struct{} `json:"resources"`
	Prompts   *struct{} `json:"prompts"`
}

// OffersOf reads a server's capabilities.
func OffersOf(capabilities json.RawMessage) (offers Offers) {
	_ = Decode(capabilities, &offers) // A server whose capabilities are malformed may still have tools.
	return offers
}

// Lacks reports whether the server has no such list.
func (o Offers) Lacks(kind spec.MCPKind) bool {
	if kind == spec.KindPrompt {
		return o.Prompts == nil
	}
	return kind != spec.KindTool && o.Resources == nil
}

// Resource is a listed resource, or else a template of resources.
type Resource struct {
	URI         string `json:"uri,omitempty"`
	URITemplate string `json:"uriTemplate,omitempty"`
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mimeType,omitempty"`
}

// Definition puts a resource in the form of a tool, so that it drifts as one does.
func (r Resource) Definition() Tool {
	output, _ := Encode(map[string]string{"contentMediaType": r.MIMEType})
	return Tool{
		Name: cmp.Or(r.URI, r.URITemplate), Title: r.Title, Description: r.Description,
		InputSchema: json.RawMessage("{}"), OutputSchema: output,
	}
}

// Prompt is a listed prompt.
type Prompt struct {
	Name        string           `json:"name"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Arguments   []PromptArgument `json:"arguments,omitempty"`
}

// PromptArgument is an argument of a Prompt. Its value is a string.
type PromptArgument struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required"`
}

// TextArguments is the schema of a prompt's or a resource's arguments.
type TextArguments struct {
	Type       string                  `json:"type"`
	Properties map[string]TextArgument `json:"properties,omitempty"`
	Required   []string                `json:"required,omitempty"`
	// Ordering is kept because clients take a prompt's arguments by position, and Kubernetes sorts the keys of an object.
	Ordering   []string        `json:"propertyOrdering,omitempty"`
	Additional json.RawMessage `json:"additionalProperties,omitempty"`
}

// TextArgument is the schema of one of TextArguments.
type TextArgument struct {
	Type        json.RawMessage `json:"type,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Enum        []any           `json:"enum,omitempty"`
	Examples    []any           `json:"examples,omitempty"`
	Pattern     string          `json:"pattern,omitempty"`
	Not         *TextArgument   `json:"not,omitempty"`
}

// NewTextArguments returns the schema that takes these strings, and no other argument.
func NewTextArguments(arguments []PromptArgument) TextArguments {
	schema := TextArguments{Type: "object", Properties: map[string]TextArgument{}, Additional: json.RawMessage("false")}
	for _, argument := range arguments {
		if _, twice := schema.Properties[argument.Name]; twice {
			continue
		}
		schema.Properties[argument.Name] = TextArgument{
			Type: json.RawMessage(`"string"`), Title: argument.Title, Description: argument.Description,
		}
		if argument.Required {
			schema.Required = append(schema.Required, argument.Name)
		}
		schema.Ordering = append(schema.Ordering, argument.Name)
	}
	if slices.IsSorted(schema.Ordering) {
		schema.Ordering = nil
	}
	return schema
}

// List undoes NewTextArguments.
func (s TextArguments) List() (arguments []PromptArgument) {
	left := maps.Clone(s.Properties)
	for _, name := range slices.Concat(s.Ordering, slices.Sorted(maps.Keys(left))) {
		if property, unlisted := left[name]; unlisted {
			delete(left, name)
			arguments = append(arguments, PromptArgument{
				Name: name, Title: property.Title, Description: property.Description, Required: slices.Contains(s.Required, name),
			})
		}
	}
	return arguments
}

// Definition puts a prompt in the form of a tool, so that it drifts as one does.
func (p Prompt) Definition() Tool {
	schema, _ := Encode(NewTextArguments(p.Arguments))
	return Tool{Name: p.Name, Title: p.Title, Description: p.Description, InputSchema: schema}
}

// Listing is what a server lists, or one page of one of its lists.
type Listing struct {
	Tools     []Tool     `json:"tools"`
	Resources []Resource `json:"resources"`
	Templates []Resource `json:"resourceTemplates"`
	Prompts   []Prompt   `json:"prompts"`
}

// Definitions returns one of the lists in the form of tools.
func (l Listing) Definitions(kind spec.MCPKind) []Tool {
	switch kind {
	case spec.KindResource:
		return definitions(l.Resources)
	case spec.KindTemplate:
		return definitions(l.Templates)
	case spec.KindPrompt:
		return definitions(l.Prompts)
	default:
		return l.Tools
	}
}

func definitions[Item interface{ Definition() Tool }](items []Item) []Tool {
	if items == nil {
		return nil
	}
	tools := make([]Tool, len(items))
	for i, item := range items {
		tools[i] = item.Definition()
	}
	return tools
}

// Block is a content block whose members are as they were written. A resource's contents and a prompt's messages are
// kept as blocks, so that they are redacted and recorded as a tool's result is. A message's block has its role as a member.
type Block map[string]json.RawMessage

// PromptMessage is one message of a prompt.
type PromptMessage struct {
	Role    json.RawMessage `json:"role"`
	Content Block           `json:"content"`
}

// Completion is what completion/complete asks about.
type Completion struct {
	Ref struct {
		Type string `json:"type"`
		Name string `json:"name"`
		URI  string `json:"uri"`
	} `json:"ref"`
	Argument struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"argument"`
}
