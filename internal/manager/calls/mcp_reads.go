package calls

import (
	"encoding/json"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/uplink"
)

// findRead finds the capability of the resource or prompt that an MCP client asks for, if it asks for one.
// One that is not pinned keeps a name that no capability has, so that its refusal is recorded.
func (a *attempt) findRead(request uplink.AuthorizeRequest) (err error) {
	switch {
	case request.Prompt != "":
		a.call.Capability = unpinned(spec.KindPrompt, request.Prompt)
		if tool := a.Pin.PromptNamed(request.Prompt); tool != nil {
			a.call.Capability = tool.ID
		}
	case request.Resource != "":
		found, bare := a.Pin.ResourcesAt(request.Resource)
		if len(found) > 1 {
			return ambiguous(found, bare)
		}
		a.call.Capability, a.writtenURI = unpinned(spec.KindResource, request.Resource), bare
		if len(found) == 1 {
			a.call.Capability = found[0].ID
		}
		a.call.Args, err = uriArguments(bare)
	}
	return err
}

func unpinned(kind spec.MCPKind, name string) string {
	label := string(kind) + " " + name
	return strings.ToValidUTF8(label[:min(len(label), authorize.MaxLabel)], "")
}

func ambiguous(found []*pack.Pinned, uri string) error {
	choices := make([]string, len(found))
	for i, tool := range found {
		choices[i] = tool.Qualify(uri)
	}
	return model.Invalidf("Several servers have that resource.").WithFix("Read one of: %s", strings.Join(choices, " "))
}

func uriArguments(uri string) (json.RawMessage, error) {
	return json.Marshal(map[string]string{spec.URIArgument: uri})
}

// orderRead completes the order for a resource or a prompt. A resource's arguments become the one URI to send.
func (a *attempt) orderRead(order *uplink.Dispatch, call authorize.Call) error {
	if order.MCP.Kind() == spec.KindTool {
		return nil
	}
	if err := a.Require(uplink.FeatureMCPReads, order.Capability); err != nil || order.MCP.Resource == nil {
		return err
	}
	var judged struct {
		URI string `json:"uri"`
	}
	err := json.Unmarshal(call.Args, &judged)
	if err != nil {
		return err
	}
	if template := a.Pin.Tool(call.Capability).Capability.Template; template != nil {
		judged.URI = template.Respell(judged.URI, a.writtenURI)
	}
	order.Args, err = uriArguments(judged.URI)
	return err
}

// listTool adds a tool to a manifest, or else the resource or prompt that it reads.
func listTool(tools *uplink.Tools, tool *pack.Pinned, listed uplink.Tool) {
	read := uplink.Read{Tool: listed, Address: tool.Address}
	if resource := tool.Capability.Resource(); resource != nil {
		read.ListedName, read.MIMEType = resource.Name, resource.MIMEType
	}
	switch tool.Capability.Spec.MCP.Kind() {
	case spec.KindTool:
		tools.Tools = append(tools.Tools, listed)
	case spec.KindPrompt:
		tools.Prompts = append(tools.Prompts, read)
	case spec.KindResource:
		tools.Resources = append(tools.Resources, read)
	case spec.KindTemplate:
		tools.Templates = append(tools.Templates, read)
	}
}
