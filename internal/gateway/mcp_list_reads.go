package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

// listReads lists the pinned resources, templates or prompts. A pin is small enough for one page.
func (c *mcpRequest) listReads(kind spec.MCPKind) (any, error) {
	if cursor := c.params.Cursor; cursor != nil && *cursor != "" {
		return nil, rpcError(mcpwire.CodeInvalidParams, "The list has one page. List it again with no cursor.")
	}
	manifest, err := c.manifest()
	if err != nil {
		return nil, err
	}
	list := struct {
		common
		Resources *[]mcpwire.Resource `json:"resources,omitempty"`
		Templates *[]mcpwire.Resource `json:"resourceTemplates,omitempty"`
		Prompts   *[]mcpwire.Prompt   `json:"prompts,omitempty"`
	}{common: c.common(true)}
	switch kind {
	case spec.KindResource:
		list.Resources = listAs(manifest.Resources, listedResource)
	case spec.KindTemplate:
		list.Templates = listAs(manifest.Templates, listedTemplate)
	default:
		list.Prompts = listAs(manifest.Prompts, listedPrompt)
	}
	return list, nil
}

func listAs[Item any](reads []uplink.Read, listed func(uplink.Read) Item) *[]Item {
	items := make([]Item, len(reads))
	for i, read := range reads {
		items[i] = listed(read)
	}
	return &items
}

func listedResource(read uplink.Read) mcpwire.Resource {
	return mcpwire.Resource{
		URI: read.Address, Name: cmp.Or(read.ListedName, read.Name), Title: read.Title, Description: read.Description,
		MIMEType: read.MIMEType,
	}
}

func listedTemplate(read uplink.Read) mcpwire.Resource {
	template := listedResource(read)
	template.URI, template.URITemplate = "", read.Address
	return template
}

func listedPrompt(read uplink.Read) mcpwire.Prompt {
	return mcpwire.Prompt{Name: read.Address, Title: read.Title, Description: read.Description, Arguments: argumentsOf(read).List()}
}

func argumentsOf(read uplink.Read) (schema mcpwire.TextArguments) {
	_ = mcpwire.Decode(read.InputSchema, &schema) // A schema of another shape lists no more arguments.
	return schema
}

// complete suggests the values that the pinned schema names. A server's suggestions would be data that no rule has judged.
func (c *mcpRequest) complete() (any, error) {
	const maxValues = 100
	var asked mcpwire.Completion
	if mcpwire.Decode(c.message.Params, &asked) != nil || (asked.Ref.Type != "ref/prompt" && asked.Ref.Type != "ref/resource") {
		return nil, rpcError(mcpwire.CodeInvalidParams, "ref must be a ref/prompt or a ref/resource, and argument must have a name.")
	}
	manifest, err := c.manifest()
	if err != nil {
		return nil, err
	}
	reads, address, argument := manifest.Prompts, asked.Ref.Name, asked.Argument.Name
	if asked.Ref.Type == "ref/resource" {
		reads, address, argument = slices.Concat(manifest.Templates, manifest.Resources), asked.Ref.URI, spec.VariableArgument(argument)
	}
	i := slices.IndexFunc(reads, func(read uplink.Read) bool { return read.Address == address })
	if i < 0 {
		return nil, rpcError(mcpwire.CodeInvalidParams, "%.256q is not listed.", address)
	}
	property, values := argumentsOf(reads[i]).Properties[argument], []string{}
	for _, value := range slices.Concat(property.Enum, property.Examples) {
		text, isText := value.(string)
		if isText && strings.HasPrefix(strings.ToLower(text), strings.ToLower(asked.Argument.Value)) && !slices.Contains(values, text) {
			values = append(values, text)
		}
	}
	type completion struct {
		Values  []string `json:"values"`
		Total   int      `json:"total"`
		HasMore bool     `json:"hasMore"`
	}
	return struct {
		common
		Completion completion `json:"completion"`
	}{c.common(false), completion{values[:min(len(values), maxValues)], len(values), len(values) > maxValues}}, nil
}
