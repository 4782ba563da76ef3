package gateway

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

const (
	// toolsPerPage is high, because some clients read only the first page.
	toolsPerPage = 200
	// mirrorsMaxAge is how long mirrors are cached, so that a call needs no extra request to the manager.
	mirrorsMaxAge = 5 * time.Second
)

type listedTool struct {
	Name         string          `json:"name"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  struct {
		spec.ToolAnnotations
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`
}

// cachedMirrors holds, by tool, the arguments that the latest manifest wants in headers.
type cachedMirrors struct {
	byTool map[string]mcpwire.Mirrors
	at     time.Time
}

func (c *mcpRequest) manifest() (uplink.Tools, error) {
	var manifest uplink.Tools
	_, err := c.gateway.manager.Do(c.Context(), uplink.Request{
		Verb: uplink.VerbTools, Body: c.scope, Reply: &manifest, Trace: c.trace(), Timeout: retryTimeout,
	})
	// A run that is named or kept may be under a pin that no longer serves.
	if err == nil && manifest.KeptRun != "" {
		c.gateway.changes.keep(c.scope.SessionID, manifest.KeptRun)
	} else if err == nil && c.scope.RunID == "" {
		c.gateway.changes.observePin(manifest.Pin)
	}
	return manifest, err
}

func (c *mcpRequest) listTools() (any, error) {
	manifest, err := c.manifest()
	if err != nil {
		return nil, err
	}
	// A cursor names its pin, so that a client never combines pages from two pins.
	prefix, from := manifest.Pin+"/", 0
	if cursor := c.params.Cursor; cursor != nil && *cursor != "" {
		offset, samePin := strings.CutPrefix(*cursor, prefix)
		if from, err = strconv.Atoi(offset); !samePin || err != nil || from < 0 || from >= len(manifest.Tools) {
			return nil, rpcError(mcpwire.CodeInvalidParams,
				"The cursor is not of the list as it is now. List the tools again from the start.")
		}
	}
	page := struct {
		common
		Tools      []listedTool `json:"tools"`
		NextCursor string       `json:"nextCursor,omitempty"`
	}{common: c.common(true), Tools: []listedTool{}}
	to := min(from+toolsPerPage, len(manifest.Tools))
	for _, tool := range manifest.Tools[from:to] {
		page.Tools = append(page.Tools, c.listed(tool))
	}
	if to < len(manifest.Tools) {
		page.NextCursor = prefix + strconv.Itoa(to)
	}
	return page, nil
}

func (c *mcpRequest) listed(tool uplink.Tool) listedTool {
	listed := listedTool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}
	listed.Title, listed.Annotations.ToolAnnotations = tool.Title, tool.Annotations
	listed.Annotations.ReadOnly = !tool.Risk.IsWrite()
	// Older revisions know only schemas of objects, and their clients refuse a list with any other.
	var output struct {
		Type string `json:"type"`
	}
	if c.modern || (mcpwire.Decode(tool.OutputSchema, &output) == nil && output.Type == "object") {
		listed.OutputSchema = tool.OutputSchema
	}
	return listed
}

// checkMirrors refuses a call whose Mcp-Param headers differ from its arguments. Only a fresh manifest can refuse one.
func (c *mcpRequest) checkMirrors() error {
	if !c.modern {
		return nil
	}
	if known := c.gateway.mirrors.Load(); known != nil && time.Since(known.at) < mirrorsMaxAge {
		if mirrors, listed := known.byTool[c.params.Name]; listed && mirrors.Mismatch(c.Header, c.params.Arguments) == "" {
			return nil
		}
	}
	manifest, err := c.manifest()
	if err != nil && asRefusal(err).Code == model.CodeUnavailable {
		return err
	}
	// After any other refusal the manifest is empty, and the call itself gets the manager's answer.
	known := &cachedMirrors{byTool: map[string]mcpwire.Mirrors{}, at: time.Now()}
	for _, tool := range manifest.Tools {
		known.byTool[tool.Name] = mcpwire.MirrorsOf(tool.InputSchema)
	}
	c.gateway.mirrors.Store(known)
	if header := known.byTool[c.params.Name].Mismatch(c.Header, c.params.Arguments); header != "" {
		return rpcError(mcpwire.CodeHeaderMismatch, "%s differs from the argument that it mirrors.", header)
	}
	return nil
}
