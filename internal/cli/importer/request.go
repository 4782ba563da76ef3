package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

const (
	jsonType = "application/json"

	// The limits of a Capability's http.
	maxQuery, maxHeaders, maxPath, maxArgument = 64, 32, 1024, 256
)

type parameter struct {
	Name        string `json:"name"`
	In          string `json:"in"`
	Description string `json:"description"`
	Required    bool   `json:"required"`
	Style       string `json:"style"`
	Explode     *bool  `json:"explode"`

	at located
}

// isJoined reports whether a list is written as one value, with commas.
func (p parameter) isJoined() bool {
	return cmp.Or(p.Style, "form") == "form" && p.Explode != nil && !*p.Explode
}

type requestBody struct {
	Description string             `json:"description"`
	Required    bool               `json:"required"`
	Content     map[string]content `json:"content"`
}

type content struct {
	// Encoding says how a form writes its fields.
	Encoding map[string]parameter `json:"encoding"`
}

// inputSchema is closed, since an argument that it does not name would be sent all the same.
type inputSchema struct {
	Type                 string         `json:"type"`
	Properties           map[string]any `json:"properties"`
	Required             []string       `json:"required,omitempty"`
	AdditionalProperties bool           `json:"additionalProperties"`
	Definitions          map[string]any `json:"$defs,omitempty"`
}

// mapping gathers the arguments of one operation, and where each goes.
type mapping struct {
	*openAPI
	tool  *tool
	input inputSchema
	uses  conversion
}

func (o *openAPI) mapRequest(t *tool, at operationAt) error {
	t.HTTP = &spec.HTTPOperation{Method: at.method, Path: at.path}
	m := &mapping{openAPI: o, tool: t, uses: conversion{schemas: o.schemas}}
	m.input = inputSchema{Type: "object", Properties: map[string]any{}}
	parameters, err := o.parameters(at)
	if err != nil {
		return err
	}
	for _, p := range parameters {
		if err := m.addParameter(p); err != nil {
			return err
		}
	}
	if body := at.operation.member("requestBody"); body.value != nil {
		if err := m.addBody(body); err != nil {
			return err
		}
	}
	if len(t.HTTP.Query) > maxQuery || len(t.HTTP.Headers) > maxHeaders || len(t.HTTP.Path) > maxPath {
		return fmt.Errorf("it is past a limit: %d query parameters, %d headers, or a path of %d characters", maxQuery, maxHeaders, maxPath)
	}
	if m.input.Definitions, err = m.uses.definitions(); err != nil {
		return err
	}
	for _, note := range m.uses.notes {
		t.notef("%s", note)
	}
	t.InputSchema, err = json.Marshal(m.input)
	return err
}

// parameters returns those of the operation and its path. The query's come
// first, since only they cannot take another name if theirs is in use.
func (o *openAPI) parameters(at operationAt) ([]parameter, error) {
	type identity struct{ in, name string }
	found := map[identity]parameter{}
	for _, variable := range placeholder.FindAllString(at.path, -1) {
		name := strings.Trim(variable, "{}")
		found[identity{"path", name}] = parameter{Name: name, In: "path"}
	}
	for _, scope := range []located{at.item, at.operation} {
		for _, item := range scope.member("parameters").items() {
			var p parameter
			where, err := o.documents.load(scope.with(item), &p)
			if err != nil {
				return nil, fmt.Errorf("a parameter: %w", err)
			}
			id := identity{p.In, p.Name}
			p.at = where
			if p.In == "header" {
				id.name = strings.ToLower(p.Name)
			}
			if _, inPath := found[id]; inPath || p.In != "path" {
				found[id] = p
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b parameter) int {
		return cmp.Or(cmp.Compare(b.In, a.In), cmp.Compare(a.Name, b.Name))
	}), nil
}

// gatewayHeaders are set by the gateway, or must not be the agent's to choose.
var gatewayHeaders = []string{
	"accept", "accept-encoding", "authorization", "content-length", "content-type", "host", "traceparent", "tracestate",
}

func (m *mapping) addParameter(p parameter) error {
	credential := m.tool.Connection.Credential
	isCredential := credential != nil && strings.EqualFold(credential.Header, p.Name)
	if p.In == "header" && (isCredential || slices.Contains(gatewayHeaders, strings.ToLower(p.Name))) {
		return nil
	}
	// The gateway makes the key, since a model would make a new one for each retry.
	if p.In == "header" && isIdempotencyKey(p.Name) && !m.tool.isRead() {
		m.tool.Idempotency.Header = p.Name
		return nil
	}
	schema := p.at.member("schema")
	if schema.value == nil {
		schema.value = map[string]any{"type": "string"}
	}
	required := p.Required || p.In == "path"
	if reason := m.unsendable(p, schema); reason != "" {
		return m.leaveOut(required, fmt.Sprintf("%s parameter %q", p.In, p.Name), reason)
	}
	name, err := m.addArgument(p.Name, p.In, schema, p.Description, required)
	switch op := m.tool.HTTP; p.In {
	case "path":
		op.Path = strings.ReplaceAll(op.Path, "{"+p.Name+"}", "{"+name+"}")
	case "header":
		if op.Headers == nil {
			op.Headers = map[string]string{}
		}
		op.Headers[p.Name] = name
	default:
		op.Query = append(op.Query, name)
		if p.isJoined() && m.schemas.hasType(schema, "array") {
			op.Joined = append(op.Joined, name)
		}
	}
	return err
}

// unsendable says why the gateway cannot send a parameter as the service wants it.
func (m *mapping) unsendable(p parameter, schema located) string {
	target, _ := m.documents.follow(schema)
	isList := m.schemas.hasType(schema, "array")
	exploded := p.Explode != nil && *p.Explode
	switch {
	case p.In == "cookie":
		return "the gateway sends no cookies"
	case !slices.Contains([]string{"query", "path", "header"}, p.In), p.Name == "", len(p.Name) > maxArgument:
		return "its name or location is not valid"
	case p.In == "query" && p.Style == "deepObject":
	case p.at.member("content").value != nil, m.schemas.hasType(schema, "object"),
		isList && m.schemas.hasType(target.member("items"), "object"):
		return "outside a body, the gateway sends an object only in the style deepObject"
	case isList && p.In == "path":
		return "a path cannot hold a list"
	case p.Style == "matrix", p.Style == "label", isList && strings.HasSuffix(p.Style, "Delimited") && !exploded:
		return "the gateway does not write the style " + p.Style
	}
	return ""
}

func (m *mapping) leaveOut(required bool, what, reason string) error {
	if required {
		return fmt.Errorf("it needs the %s, and %s", what, reason)
	}
	m.tool.notef("the optional %s is left out: %s", what, reason)
	return nil
}

// addArgument returns the argument's name. If the name is taken, the location is appended to it.
func (m *mapping) addArgument(name, location string, schema located, description string, required bool) (string, error) {
	for m.input.Properties[name] != nil {
		name += "_" + location
	}
	converted, err := m.uses.convertInline(schema)
	if err != nil {
		return "", err
	}
	if object, ok := converted.(map[string]any); ok && description != "" {
		object["description"] = description
	}
	m.input.Properties[name] = converted
	if required {
		m.input.Required = append(m.input.Required, name)
	}
	return name, nil
}

// addBody makes the body one argument, so that its schema holds as it is written, and none of its fields can collide.
func (m *mapping) addBody(at located) error {
	var body requestBody
	at, err := m.documents.load(at, &body)
	if err != nil {
		return fmt.Errorf("its body: %w", err)
	}
	offered := slices.Sorted(maps.Keys(body.Content))
	if len(offered) == 0 {
		return errors.New("its requestBody has no content")
	}
	chosen := slices.MaxFunc(offered, func(a, b string) int { return cmp.Compare(preference(a), preference(b)) })
	op := m.tool.HTTP
	switch {
	case op.Method == http.MethodGet:
		return m.leaveOut(body.Required, "body", "the gateway sends none with GET")
	case preference(chosen) == 0:
		return fmt.Errorf("its body is %s, and the gateway sends only JSON and URL-encoded forms", strings.Join(offered, " or "))
	}
	if mediaType := bareType(chosen); mediaType != jsonType && !strings.Contains(mediaType, "*") {
		op.ContentType = mediaType
	}
	for _, field := range slices.Sorted(maps.Keys(body.Content[chosen].Encoding)) {
		if encoding := body.Content[chosen].Encoding[field]; op.ContentType == spec.FormContentType && encoding.isJoined() {
			op.Joined = append(op.Joined, field)
		}
	}
	schema := at.member("content").member(chosen).member("schema")
	if schema.value == nil {
		schema.value = map[string]any{}
	}
	// Few documents say that a body is required, but one that has required fields surely is.
	required := body.Required || len(m.schemas.required(schema)) > 0
	op.Body, err = m.addArgument("body", "content", schema, body.Description, required)
	return err
}

func bareType(mediaType string) string {
	bare, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(bare))
}

// preference is 0 for a media type that the gateway cannot write.
func preference(mediaType string) int {
	switch bare := bareType(mediaType); {
	case bare == jsonType:
		return 3
	case strings.HasPrefix(bare, "application/") && strings.HasSuffix(bare, "+json"), bare == "*/*":
		return 2
	case bare == spec.FormContentType:
		return 1
	}
	return 0
}
