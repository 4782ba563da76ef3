package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

type securityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme"`
	In     string `json:"in"`
	Name   string `json:"name"`
}

// carrier returns where the Secret's whole value goes, or nowhere for a bearer token.
func (s securityScheme) carrier() (in, name string, err error) {
	switch {
	case s.Type == "oauth2", s.Type == "openIdConnect", s.Type == "http" && strings.EqualFold(s.Scheme, "bearer"):
		return "", "", nil
	case s.Type == "http" && strings.EqualFold(s.Scheme, "basic"):
		return inHeader, "Authorization", nil
	case s.Type == "apiKey" && s.Name != "" && slices.Contains([]string{inHeader, inQuery, inCookie}, s.In):
		return s.In, s.Name, nil
	}
	return "", "", fmt.Errorf("is of a kind that import cannot set up (%q)", strings.TrimSpace(s.Type+" "+s.Scheme))
}

// credentialIn returns a credential that goes in a parameter. For a cookie, the Secret holds the whole header.
func (s Settings) credentialIn(key, in, name string) *spec.Credential {
	credential := s.credential(cmp.Or(manifest.ObjectName(key), "credential"), "")
	switch in {
	case inQuery:
		credential.Query = name
	case inCookie:
		credential.Header = "Cookie"
	default:
		credential.Header = name
	}
	return credential
}

// credential returns a credential for the first security requirement that one value can meet.
func (o *openAPI) credential(op operation, s Settings) (*spec.Credential, error) {
	if op.Security == nil {
		op.Security = new([]map[string][]string)
		if err := o.root.member("security").decode(op.Security); err != nil {
			return nil, fmt.Errorf("security: %w", err)
		}
	}
	var refusal error
	optional := false
	for _, requirement := range *op.Security {
		names := slices.Sorted(maps.Keys(requirement))
		if len(names) != 1 {
			optional = optional || len(names) == 0
			refusal = fmt.Errorf("it needs %s together, and a Capability has one credential", strings.Join(names, " and "))
			continue
		}
		var scheme securityScheme
		if _, err := o.documents.load(o.root.member("components").member("securitySchemes").member(names[0]), &scheme); err != nil {
			return nil, err
		}
		in, name, err := scheme.carrier()
		if err == nil {
			return s.credentialIn(names[0], in, name), nil
		}
		refusal = fmt.Errorf("its security scheme %s %w", names[0], err)
	}
	if optional {
		return nil, nil
	}
	return nil, refusal
}

var (
	credentialName = regexp.MustCompile(`(?i)^(x[-_])?((access|auth|api|private)[-_]?token|api[-_]?key)$`)
	// Many services have a token that is data, such as one for the next page, so its description must tell.
	credentialDescription = regexp.MustCompile(`(?i)^\W*((an?|the|your) )?(auth(entication|orization)?|access|api|bearer) token`)
)

// takeAsCredential reports whether a parameter is the operation's credential, which the agent must neither hold nor
// choose. If the document has no security scheme for it, the connection's credential goes there.
func (m *mapping) takeAsCredential(p parameter) bool {
	connection := &m.tool.Connection
	c := cmp.Or(connection.Credential, &spec.Credential{})
	if p.Name != "" && (p.isSame(parameter{In: inHeader, Name: c.Header}) || p.isSame(parameter{In: inQuery, Name: c.Query})) {
		return true
	}
	isToken := strings.EqualFold(p.Name, "token") && (p.In == inHeader || credentialDescription.MatchString(p.Description) ||
		p.Description == "" && p.Required && p.In == inQuery && connection.Credential != nil)
	if p.In == inPath || (!isToken && !credentialName.MatchString(p.Name) && !m.isKeyOfScheme(p)) {
		return false
	}
	switch {
	case m.hasSchemes(m.at) || m.settings.CredentialHeader != "" || m.hasCarrier:
	case m.settings.CredentialEnv != "" && p.Required:
		connection.Credential, m.hasCarrier = m.settings.credentialIn("credential", p.In, p.Name), true
	case p.Required:
		connection.Credential, m.hasCarrier = m.settings.credentialIn(p.Name, p.In, p.Name), true
	}
	m.tool.hint(hintCredential, p.Name)
	return true
}

// hasSchemes reports whether an operation names any security scheme.
func (o *openAPI) hasSchemes(at operationAt) bool {
	security := at.operation.member("security")
	if security.value == nil {
		security = o.root.member("security")
	}
	return slices.ContainsFunc(security.items(), func(requirement any) bool { return len(security.with(requirement).members()) > 0 })
}

func (o *openAPI) isKeyOfScheme(p parameter) bool {
	schemes := o.root.member("components").member("securitySchemes")
	for name := range schemes.members() {
		scheme, _ := o.documents.follow(schemes.member(name)) // One that cannot be read names no parameter.
		if p.isSame(parameter{In: scheme.member("in").text(), Name: scheme.member("name").text()}) {
			return true
		}
	}
	return false
}

// credentialFields returns the fields of a body that repeat the connection's credential, as Slack's token does.
func (m *mapping) credentialFields(body located) []string {
	field, has := m.schemas.fields(body)["token"]
	description := m.schemas.description(field)
	if !has || m.tool.Connection.Credential == nil || !strings.HasPrefix(strings.ToLower(description), "authentication token") {
		return nil
	}
	m.tool.hint(hintCredential, "token")
	return []string{"token"}
}
