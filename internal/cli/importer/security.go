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
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(requirement)), func(name string) bool {
			_, isFixed := s.fixedValue(o.keyOfScheme(name).Name)
			return isFixed
		})
		if len(names) != 1 {
			optional = optional || len(names) == 0
			refusal = errSeveralKeys(names...)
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

func errSeveralKeys(names ...string) error {
	return fmt.Errorf("it needs %s together, and a Capability has one credential; give a key that is no secret with --fixed",
		strings.Join(names, " and "))
}

var (
	credentialName = regexp.MustCompile(`(?i)^(x[-_])?((access|auth|api|private)[-_]?token|api[-_]?key)$`)
	// Many services have a token that is data, such as one for the next page, so its description must tell.
	credentialDescription = regexp.MustCompile(`(?i)^\W*((an?|the|your) )?(auth(entication|orization)?|access|api|bearer) token`)
)

// takeAsCredential reports whether a parameter is the operation's credential, which the agent must neither hold nor
// choose. If the document has no security scheme for it, the connection's credential goes there.
func (m *mapping) takeAsCredential(p parameter) (bool, error) {
	connection := &m.tool.Connection
	c := cmp.Or(connection.Credential, &spec.Credential{})
	if p.Name != "" && (p.isSame(parameter{In: inHeader, Name: c.Header}) || p.isSame(parameter{In: inQuery, Name: c.Query})) {
		return true, nil
	}
	isKey := slices.ContainsFunc(m.keysOfSchemes(m.root.member("components").member("securitySchemes")), p.isSame)
	if isKey && p.Required && c.Query != "" {
		return true, errSeveralKeys(c.Query, p.Name)
	}
	isToken := strings.EqualFold(p.Name, "token") && (p.In == inHeader || credentialDescription.MatchString(p.Description) ||
		p.Description == "" && p.Required && p.In == inQuery && connection.Credential != nil)
	if p.In == inPath || (!isToken && !credentialName.MatchString(p.Name) && !isKey) {
		return false, nil
	}
	switch {
	case m.hasSchemes() || m.settings.CredentialHeader != "" || m.hasCarrier:
	case m.settings.CredentialEnv != "" && p.Required:
		connection.Credential, m.hasCarrier = m.settings.credentialIn("credential", p.In, p.Name), true
	case p.Required:
		connection.Credential, m.hasCarrier = m.settings.credentialIn(p.Name, p.In, p.Name), true
	}
	m.tool.hint(hintCredential, p.Name)
	return true, nil
}

// requirements returns the operation's alternative sets of security schemes.
func (m *mapping) requirements() (requirements []located) {
	security := m.at.operation.member("security")
	if security.value == nil {
		security = m.root.member("security")
	}
	for _, requirement := range security.items() {
		requirements = append(requirements, security.with(requirement))
	}
	return requirements
}

func (m *mapping) hasSchemes() bool {
	return slices.ContainsFunc(m.requirements(), func(requirement located) bool { return len(requirement.members()) > 0 })
}

// fixedKeys returns the parameters of the operation's security schemes that --fixed gives, such as an application's id.
func (m *mapping) fixedKeys() (keys []parameter) {
	for _, requirement := range m.requirements() {
		keys = append(keys, m.keysOfSchemes(requirement)...)
	}
	return slices.DeleteFunc(keys, func(key parameter) bool {
		_, isFixed := m.settings.fixedValue(key.Name)
		return !isFixed
	})
}

// keysOfSchemes is keyOfScheme for the name of each member of an object.
func (o *openAPI) keysOfSchemes(byName located) (keys []parameter) {
	for name := range byName.members() {
		keys = append(keys, o.keyOfScheme(name))
	}
	return keys
}

// keyOfScheme returns the parameter that carries a security scheme's key. It has no name if there is none.
func (o *openAPI) keyOfScheme(name string) parameter {
	// One that cannot be read names no parameter.
	scheme, _ := o.documents.follow(o.root.member("components").member("securitySchemes").member(name))
	return parameter{In: scheme.member("in").text(), Name: scheme.member("name").text(), at: o.root.with(nil)}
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
