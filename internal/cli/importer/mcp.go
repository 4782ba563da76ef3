package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

const adapterMCP, maxMCPName = "MCP", 128

// mcpServer is what a server listed.
type mcpServer struct {
	url, credential string
	tools           map[string]mcpwire.Tool
}

// MCP lists a server's tools as the gateway will. The credential is the value of the settings' variable.
func MCP(ctx context.Context, address, credential string, s Settings) (Source, error) {
	if faults := pack.CheckConnection(spec.Connection{URL: address}); len(faults) > 0 {
		return nil, fmt.Errorf("the server's address %s", faults[0].Message)
	}
	call := upstream.Call{URL: address, CABundle: s.CABundle, Header: http.Header{}}
	switch {
	case s.CredentialEnv == "":
	case credential == "":
		return nil, errors.New("the variable that --credential-env names is empty; export the server's credential in it")
	default:
		call.Header.Set(spec.CredentialHeader(s.CredentialHeader, credential))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	tools, err := upstream.NewSender().ListTools(ctx, call)
	if err != nil {
		message := err.Error()
		if credential != "" {
			message = strings.ReplaceAll(message, credential, "[credential]")
		}
		return nil, fmt.Errorf("listing the tools of %s: %s\nIt must speak Streamable HTTP. If it needs a credential, use --credential-env",
			address, message)
	}
	server := &mcpServer{url: address, credential: credential, tools: map[string]mcpwire.Tool{}}
	for _, t := range tools {
		if _, twice := server.tools[t.Name]; twice {
			return nil, fmt.Errorf("%s lists the tool %.128q twice, so neither can be pinned", address, t.Name)
		}
		server.tools[t.Name] = t
	}
	return server, nil
}

func (m *mcpServer) adapterType() string { return adapterMCP }

func (m *mcpServer) listings() []listing {
	var listings []listing
	for name, t := range m.tools {
		var hints struct {
			ReadOnly   bool `json:"readOnlyHint"`
			Idempotent bool `json:"idempotentHint"`
		}
		_ = json.Unmarshal(t.Annotations, &hints) // Malformed hints are ignored.
		listings = append(listings, listing{
			key: name, title: name, labels: []string{name}, hinted: hints.ReadOnly, idempotent: hints.Idempotent,
		})
	}
	return listings
}

func (m *mcpServer) define(t *tool, s Settings) (err error) {
	listed := m.tools[t.key]
	if utf8.RuneCountInString(listed.Name) > maxMCPName {
		return fmt.Errorf("its name is longer than %d characters", maxMCPName)
	}
	// A short credential, such as "test", appears in many descriptions by chance.
	const minUniqueLength = 12
	if text, _ := mcpwire.Encode(listed); len(m.credential) >= minUniqueLength && bytes.Contains(text, []byte(m.credential)) {
		return errors.New("its definition holds the credential, which the files and the agent must not")
	}
	t.describe(cmp.Or(listed.Description, listed.Title))
	t.MCP = &spec.MCPOperation{Tool: listed.Name, Fingerprint: new(listed.Fingerprint())}
	t.Connection = s.connection(m.url)
	if t.InputSchema, err = t.usableSchema(listed.InputSchema); err != nil {
		return err
	}
	t.OutputSchema, err = t.usableSchema(listed.OutputSchema)
	return err
}

// usableSchema returns a schema as it is, in whatever dialect, unless it has patterns that Writ cannot check.
func (t *tool) usableSchema(raw json.RawMessage) (json.RawMessage, error) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	}
	root, err := canon.Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("its schema: %w", err)
	}
	dropped := false
	var visit func(string, any) (any, error)
	visit = func(_ string, value any) (any, error) {
		schema, isObject := value.(map[string]any)
		if !isObject {
			return value, nil
		}
		if note := dropPattern(schema); note != "" {
			dropped = true
			t.notef("%s", note)
		}
		for _, keyword := range []string{"$defs", "definitions"} {
			definitions := map[string]any{"properties": schema[keyword]}
			if err := mapSubschemas(definitions, definitions, visit); err != nil {
				return nil, err
			}
		}
		return schema, mapSubschemas(schema, schema, visit)
	}
	if _, err := visit("", root); err != nil || !dropped {
		return raw, err
	}
	return json.Marshal(root)
}
