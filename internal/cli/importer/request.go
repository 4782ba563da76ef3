package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// The limits of a Capability's http.
const maxQuery, maxHeaders, maxPath, maxArgument, maxEncodings, maxJoined, maxSlashes = 256, 32, 1024, 256, 256, 64, 16

// The values of a parameter's in.
const inPath, inQuery, inHeader, inCookie = "path", "query", "header", "cookie"

type parameter struct {
	serialization
	Name        string `json:"name"`
	In          string `json:"in"`
	Description string `json:"description"`
	Required    bool   `json:"required"`

	at located
}

// serialization is how a document says that a parameter, or a field of a form, is written.
type serialization struct {
	Style         spec.Style `json:"style"`
	Explode       *bool      `json:"explode"`
	AllowReserved bool       `json:"allowReserved"`
	ContentType   string     `json:"contentType"`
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
	tool     *tool
	settings Settings
	at       operationAt
	input    inputSchema
	fixed    map[string]any
	uses     conversion
	// hasCarrier is set once a parameter carries the credential.
	hasCarrier bool
}

func (o *openAPI) mapRequest(t *tool, at operationAt, s Settings) error {
	m := &mapping{openAPI: o, tool: t, settings: s, at: at, fixed: map[string]any{}, uses: conversion{schemas: o.schemas}}
	m.input = inputSchema{Type: "object", Properties: map[string]any{}}
	parameters, err := m.parameters()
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
	return m.finish()
}

func (m *mapping) finish() (err error) {
	t, op := m.tool, m.tool.HTTP
	if len(op.Query) > maxQuery || len(op.Encoding) > maxEncodings || max(len(op.Headers), len(op.Cookies)) > maxHeaders ||
		len(op.Path) > maxPath {
		return fmt.Errorf("it is past a limit: %d query parameters or encodings, %d headers or cookies, or a path of %d characters",
			maxQuery, maxHeaders, maxPath)
	}
	if len(m.fixed) > 0 {
		if op.Fixed, err = json.Marshal(m.fixed); err != nil {
			return err
		}
	}
	if m.input.Definitions, err = m.uses.definitions(); err != nil {
		return err
	}
	for _, note := range m.uses.notes {
		t.notef("%s", note)
	}
	if t.InputSchema, err = json.Marshal(m.input); err == nil && len(t.InputSchema) > maxSchemaBytes {
		err = t.shortenSchema()
	}
	return err
}

// declaredParameters returns those of the operation, and those of its path that the operation does not replace.
func (o *openAPI) declaredParameters(at operationAt) (declared []parameter, err error) {
	for _, scope := range []located{at.item, at.operation} {
		for _, item := range scope.member("parameters").items() {
			var p parameter
			if p.at, err = o.documents.load(scope.with(item), &p); err != nil {
				return nil, fmt.Errorf("a parameter: %w", err)
			}
			declared = append(slices.DeleteFunc(declared, p.isSame), p)
		}
	}
	return declared, nil
}

func (p parameter) isSame(other parameter) bool {
	return p.In == other.In && (p.Name == other.Name || p.In == inHeader && strings.EqualFold(p.Name, other.Name))
}

// parameters sets the operation's method and path, and returns its parameters. Where names collide the earlier one
// keeps its own, so the query's come first, and last those whose names must change anyway.
func (m *mapping) parameters() ([]parameter, error) {
	// Documents put a query or a fragment in a path to tell operations apart.
	path, _, _ := strings.Cut(m.at.path, "#")
	path, query, _ := strings.Cut(path, "?")
	m.tool.HTTP = &spec.HTTPOperation{Method: m.at.method, Path: escapePath(path)}
	found, err := m.declaredParameters(m.at)
	if err != nil {
		return nil, err
	}
	variables := placeholder.FindAllString(path, -1)
	found = slices.DeleteFunc(found, func(p parameter) bool { return p.In == inPath && !slices.Contains(variables, "{"+p.Name+"}") })
	implied := m.fixedKeys()
	for _, variable := range variables {
		implied = append(implied, parameter{Name: strings.Trim(variable, "{}"), In: inPath, at: m.root.with(nil)})
	}
	literals, _ := url.ParseQuery(query)
	for name, values := range literals {
		p := parameter{Name: name, In: inQuery, Required: true, at: m.root.with(nil)}
		if !placeholder.MatchString(values[0]) {
			p.at = m.root.with(tree{"schema": tree{"const": values[0]}})
			found = slices.DeleteFunc(found, p.isSame)
		}
		implied = append(implied, p)
	}
	for _, p := range implied {
		if !slices.ContainsFunc(found, p.isSame) {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b parameter) int { return cmp.Or(cmp.Compare(b.In, a.In), cmp.Compare(a.Name, b.Name)) })
	renamed := slices.DeleteFunc(slices.Clone(found), parameter.hasUsableName)
	return append(slices.DeleteFunc(found, func(p parameter) bool { return !p.hasUsableName() }), renamed...), nil
}

var (
	usableName    = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	notInArgument = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	comparisons   = strings.NewReplacer("<=", " lte ", ">=", " gte ", "<", " lt ", ">", " gt ", "!=", " ne ")
)

// hasUsableName reports whether model APIs accept the name for an argument. For one that they do not, they refuse the
// whole request, with all its other tools.
func (p parameter) hasUsableName() bool { return usableName.MatchString(p.Name) }

// argumentName leaves room for freeName to add to a name that it changes.
func (p parameter) argumentName() string {
	const room = 48
	if p.hasUsableName() {
		return p.Name
	}
	name := strings.Trim(notInArgument.ReplaceAllString(comparisons.Replace(p.Name), "_"), "_")
	return cmp.Or(name[max(len(name)-room, 0):], "value")
}

var notInPath = regexp.MustCompile(`\{[^{}/]+\}|[^\x21-\x7e]+|["<>^|\[\]]`)

// escapePath escapes what a URL cannot hold, such as a space.
func escapePath(path string) string {
	return notInPath.ReplaceAllStringFunc(path, func(text string) string {
		if text[0] == '{' {
			return text
		}
		return url.PathEscape(text)
	})
}

func (m *mapping) addParameter(p parameter) error {
	if p.In == inHeader && m.takeAsGatewayHeader(p) {
		return nil
	}
	fixed, isSet := m.settings.fixedValue(p.Name)
	if !isSet {
		if taken, err := m.takeAsCredential(p); taken {
			return err
		}
	}
	required := p.Required || p.In == inPath
	name := m.freeName(p.argumentName(), p.In)
	schema, encoding := m.serialize(p)
	if reason := unsendable(p, encoding); reason != "" {
		return m.leaveOut(required, fmt.Sprintf("%s parameter %q", p.In, p.Name), reason)
	}
	m.place(p, name, schema, encoding)
	if isSet {
		m.fixed[name] = fixed
		m.tool.used = append(m.tool.used, flagFixed+p.Name)
		return nil
	}
	if value := m.onlyValue(p, schema); value != nil {
		m.fixed[name] = value
		m.tool.hint(hintFixed, fmt.Sprintf("%s=%v", p.Name, value))
		return nil
	}
	if p.In == inPath {
		m.allowSlashes(p, name, schema)
	}
	if p.hasUsableName() {
		return m.addArgument(name, schema, p.Description, required)
	}
	m.tool.hint(hintRenamed, p.Name+" as "+name)
	description := cmp.Or(p.Description, m.schemas.keyword(schema, "description").text())
	return m.addArgument(name, schema, strings.TrimSpace(description+"\n\nSent as "+p.Name+"."), required)
}

// takeAsGatewayHeader reports whether a header is one that the gateway sets, or that no argument may.
func (m *mapping) takeAsGatewayHeader(p parameter) bool {
	switch {
	case strings.EqualFold(p.Name, "accept"):
		m.tool.HTTP.Accept = cleanType(m.schemas.keyword(p.at.member("schema"), "default").text())
	case isIdempotencyKey(p.Name) && !m.tool.isRead():
		// The gateway makes the key, since a model would make a new one for each retry.
		m.tool.Idempotency.Header = p.Name
	default:
		return pack.IsReservedHeader(p.Name)
	}
	return true
}

// serialize returns the schema of a parameter's argument, and how that is written.
func (m *mapping) serialize(p parameter) (located, spec.Encoding) {
	if offered := m.offeredMedia(p.at.member("content")); len(offered) > 0 {
		if !spec.IsJSON(offered[0].contentType) {
			return m.asText(offered[0].schema, offered[0].contentType), spec.Encoding{}
		}
		return offered[0].schema, spec.Encoding{ContentType: spec.JSONContentType}
	}
	schema := p.at.member("schema")
	if schema.value == nil {
		schema.value = tree{"type": "string"}
	}
	switch p.In {
	case inQuery:
		return schema, m.queryEncoding(p.serialization, schema)
	case inCookie:
		return schema, m.queryEncoding(serialization{Explode: p.Explode}, schema)
	}
	return schema, m.pathEncoding(p, schema)
}

// queryEncoding returns nothing where the gateway's default gives the same.
func (m *mapping) queryEncoding(stated serialization, schema located) spec.Encoding {
	e := spec.Encoding{Style: cmp.Or(stated.Style, spec.StyleForm), Explode: stated.Explode, AllowReserved: stated.AllowReserved}
	isList, isObject := m.schemas.mayBe(schema, "array") || m.schemas.isUntyped(schema), m.schemas.mayBe(schema, "object")
	switch {
	case e.Style == spec.StyleDeepObject && isList:
		e.Explode = nil
	case e.Style == spec.StyleDeepObject, !isObject && (!isList || e.Explodes()):
		e.Style, e.Explode = "", nil
	case e.Explodes():
		e.Style, e.Explode = spec.StyleForm, nil
	case e.Style != spec.StyleForm:
		e.Explode = nil
	}
	return e
}

// pathEncoding is queryEncoding for a parameter of the path, or a header.
func (m *mapping) pathEncoding(p parameter, schema located) spec.Encoding {
	e := spec.Encoding{Style: cmp.Or(p.Style, spec.StyleSimple)}
	hasPrefix := p.In == inPath && (e.Style == spec.StyleLabel || e.Style == spec.StyleMatrix)
	if !hasPrefix && !m.schemas.isComposite(schema) {
		return spec.Encoding{}
	}
	if p.Explode != nil && *p.Explode {
		e.Explode = p.Explode
	}
	return e
}

// unsendable says why the gateway cannot send a parameter as the service wants it.
func unsendable(p parameter, e spec.Encoding) string {
	isDelimited := slices.Contains([]spec.Style{spec.StyleSpaceDelimited, spec.StylePipeDelimited, spec.StyleTabDelimited}, e.Style)
	styles := map[string][]spec.Style{
		inPath: {spec.StyleSimple, spec.StyleLabel, spec.StyleMatrix}, inHeader: {spec.StyleSimple},
		inQuery: {spec.StyleForm, spec.StyleDeepObject}, inCookie: {spec.StyleForm},
	}[p.In]
	switch {
	case styles == nil, p.Name == "", len(p.Name) > maxArgument:
		return "its name or location is not valid"
	case e.Style != "" && !isDelimited && !slices.Contains(styles, e.Style):
		return fmt.Sprintf("OpenAPI has no style %.20s there", e.Style)
	}
	return ""
}

func (m *mapping) place(p parameter, name string, schema located, e spec.Encoding) {
	if name != p.Name && (p.In == inQuery || e.Style == spec.StyleMatrix) {
		e.Name = p.Name
	}
	switch op := m.tool.HTTP; p.In {
	case inPath:
		op.Path = strings.ReplaceAll(op.Path, "{"+p.Name+"}", "{"+name+"}")
	case inHeader:
		op.Headers = withEntry(op.Headers, p.Name, name)
	case inCookie:
		op.Cookies = withEntry(op.Cookies, p.Name, name)
	default:
		op.Query = append(op.Query, name)
		isJoined := e.Style == spec.StyleForm && !e.Explodes() && !e.AllowReserved && !m.schemas.mayBe(schema, "object")
		if isJoined && e.Name == "" && len(op.Joined) < maxJoined {
			op.Joined = append(op.Joined, name)
			return
		}
	}
	m.setEncoding(name, e)
}

func withEntry[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

func (m *mapping) setEncoding(key string, e spec.Encoding) {
	if e != (spec.Encoding{}) {
		m.tool.HTTP.Encoding = withEntry(m.tool.HTTP.Encoding, key, e)
	}
}

var versionName = regexp.MustCompile(`(?i)^(.*[-_])?api[-_]?version$|^x-.*-version$|^[a-z]+-version$`)

// onlyValue returns the value of a parameter that is not the model's to choose, or nil. Such a one is required and has
// one value, or is a required header with a default, or is the version of the API that the document describes.
func (m *mapping) onlyValue(p parameter, schema located) any {
	isVersion := versionName.MatchString(p.Name) && (p.In == inHeader || strings.Contains(strings.ToLower(p.Name), "api"))
	required := p.Required || p.In == inPath
	only := m.schemas.keyword(schema, "const").value
	if values := m.schemas.keyword(schema, "enum").items(); len(values) == 1 {
		only = values[0]
	}
	switch {
	case only != nil && (required || isVersion):
		return only
	case isVersion, required && p.In == inHeader:
		return m.schemas.keyword(schema, "default").value
	}
	return nil
}

// allowSlashes lets an argument of the path hold a slash if the user says so. So may the document, unless it has
// another operation that a server which decodes the slash would run.
func (m *mapping) allowSlashes(p parameter, name string, schema located) {
	op := m.tool.HTTP
	i := slices.IndexFunc(m.settings.Slashes, func(given string) bool { return given == name || given == m.tool.name+"."+name })
	if i >= 0 {
		m.tool.used = append(m.tool.used, flagSlashes+m.settings.Slashes[i])
	}
	spans := p.at.member("x-multi-segment").value == true || p.AllowReserved || strings.HasSuffix(p.Name, "+") ||
		m.schemas.keyword(schema, "format").value == "path"
	switch {
	case (i >= 0 || spans && !m.hasOperationBelow(m.at, p.Name)) && len(op.Slashes) < maxSlashes:
		op.Slashes = append(op.Slashes, name)
	case m.schemas.mayBe(schema, "string") && m.schemas.keyword(schema, "enum").value == nil &&
		m.schemas.keyword(schema, "format").value != "uuid":
		m.tool.hint(hintSlashes, name)
	}
}

// hasOperationBelow reports whether another operation of the same method has a longer path from a variable on.
func (o *openAPI) hasOperationBelow(at operationAt, variable string) bool {
	before, _, _ := strings.Cut(at.path, "{"+variable+"}")
	prefix := placeholder.ReplaceAllString(before, "{}")
	for _, other := range o.operations {
		if other.method != at.method || other.path == at.path || strings.Count(other.path, "/") <= strings.Count(at.path, "/") {
			continue
		}
		if strings.HasPrefix(placeholder.ReplaceAllString(other.path, "{}"), prefix) {
			return true
		}
	}
	return false
}

func (m *mapping) leaveOut(required bool, what, reason string) error {
	if required {
		return fmt.Errorf("it needs the %s, and %s", what, reason)
	}
	m.tool.notef("the optional %s is left out: %s", what, reason)
	return nil
}

// freeName returns the name of an argument. If the name is taken, the location is appended to it.
func (m *mapping) freeName(name, location string) string {
	for m.input.Properties[name] != nil || m.fixed[name] != nil {
		name += "_" + location
	}
	return name
}

// addArgument leaves some properties out of the argument's schema.
func (m *mapping) addArgument(name string, schema located, description string, required bool, hidden ...string) error {
	converted, err := m.uses.convertInline(schema, hidden)
	if err != nil {
		return err
	}
	if object, ok := converted.(map[string]any); ok && description != "" {
		object["description"] = description
	}
	m.input.Properties[name] = converted
	if required {
		m.input.Required = append(m.input.Required, name)
	}
	return nil
}
