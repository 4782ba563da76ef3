package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

const adapterMCP, maxMCPName, maxTitle = "MCP", 128, 256

// mcpServer is what a server listed.
type mcpServer struct {
	url, credential string
	tools           map[string]mcpwire.Tool
	reads           map[string]*mcpRead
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
	case s.CredentialQuery != "":
		call.URL = pack.WithQuery(address, s.CredentialQuery, credential)
	default:
		call.Header.Set(spec.CredentialHeader(s.CredentialHeader, credential))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	listed, err := upstream.NewSender().List(ctx, call, kindsToList(s)...)
	if err != nil {
		message := err.Error()
		if credential != "" {
			message = strings.NewReplacer(credential, "[credential]", url.QueryEscape(credential), "[credential]").Replace(message)
		}
		if strings.Contains(message, "HTTP 401") || strings.Contains(message, "HTTP 403") {
			message += "\nIf it needs a credential, use --credential-env"
		}
		if _, ofReads := errors.AsType[upstream.ListError](err); ofReads {
			message += "\nTo do without them, use --exclude " + labelResources + " or --exclude " + labelPrompts
		}
		return nil, fmt.Errorf("listing the tools of %s: %s", address, message)
	}
	server := &mcpServer{url: address, credential: credential, tools: map[string]mcpwire.Tool{}, reads: readsOf(listed, s)}
	for _, t := range listed.Tools {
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
	for _, read := range m.reads {
		listings = append(listings, read.listing)
	}
	return listings
}

func (m *mcpServer) define(t *tool, s Settings) (err error) {
	listed, isTool := m.tools[t.key]
	if !isTool {
		return m.defineRead(t, m.reads[t.key], s)
	}
	if utf8.RuneCountInString(listed.Name) > maxMCPName {
		return fmt.Errorf("its name is longer than %d characters", maxMCPName)
	}
	if text, _ := mcpwire.Encode(listed); m.holdsCredential(text) {
		return errHoldsCredential
	}
	t.describe(listed.Description)
	t.MCP = &spec.MCPOperation{Tool: listed.Name, Fingerprint: new(listed.Fingerprint())}
	t.Connection = s.connection(m.url)
	_ = json.Unmarshal(listed.Annotations, &t.Annotations) // Malformed hints are ignored.
	t.Title, t.Annotations.Title = fmt.Sprintf("%.*s", maxTitle, listed.Title), fmt.Sprintf("%.*s", maxTitle, t.Annotations.Title)
	if t.keepSchemas() {
		return nil
	}
	if t.InputSchema, err = t.usableSchema(listed.InputSchema); err != nil {
		return err
	}
	t.OutputSchema, err = t.usableSchema(listed.OutputSchema)
	return err
}

// keepSchemas keeps the schemas of the last import if the server has only reordered them, which needs no new version.
func (t *tool) keepSchemas() bool {
	last := definitionIn(t.lastImport)
	if last.MCP == nil || last.MCP.Fingerprint == nil {
		return false
	}
	was, is := last.MCP.Fingerprint, t.MCP.Fingerprint
	sameOrder := was.InputSchema == is.InputSchema && was.OutputSchema == is.OutputSchema
	if sameOrder || was.UnorderedSchemas == "" || was.UnorderedSchemas != is.UnorderedSchemas {
		return false
	}
	t.InputSchema, t.OutputSchema, is.InputSchema, is.OutputSchema = last.InputSchema, last.OutputSchema, was.InputSchema, was.OutputSchema
	return true
}

// usableSchema returns a schema as it is, in whatever dialect, unless it has "const: null" or patterns that Writ cannot check.
func (t *tool) usableSchema(raw json.RawMessage) (json.RawMessage, error) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	}
	root, err := canon.Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("its schema: %w", err)
	}
	changed := false
	walkSchema(root, func(schema map[string]any) {
		note, rewritten := dropPattern(schema)
		if changed = replaceNullConst(schema) || rewritten || changed; note != "" {
			t.notef("%s", note)
		}
	})
	if !changed {
		return raw, nil
	}
	return json.Marshal(root)
}
