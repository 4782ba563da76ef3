package importer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

var errNoURL = errors.New("the document gives no whole URL of a server; say where the service is with --url")

// openAPI is a document of OpenAPI 3.0 or 3.1. Libraries for the format hold
// numbers as float64, and refuse a whole document for one bad operation.
type openAPI struct {
	root       located
	documents  *documents
	schemas    *schemas
	listed     []listing
	operations map[string]operationAt
}

type operationAt struct {
	method, path    string
	item, operation located
}

type operation struct {
	Summary     string                 `json:"summary"`
	Description string                 `json:"description"`
	Security    *[]map[string][]string `json:"security"`
}

// OpenAPI reads a document from a file or URL. Its $refs may name what is under
// refRoot, which for a file defaults to its directory, and for a URL to nothing.
func OpenAPI(ctx context.Context, location, refRoot string, s Settings) (Source, error) {
	address, err := locate(location)
	if err != nil {
		return nil, err
	}
	d := &documents{client: newClient(s.CABundle), read: map[string]readResult{}}
	defer d.client.CloseIdleConnections()
	var file io.ReadCloser
	if address.Scheme == "file" {
		d.root = address.JoinPath("..")
		if file, err = os.Open(location); err != nil {
			return nil, err
		}
	} else {
		// The query may hold a key.
		location, _, _ = strings.Cut(location, "?")
		file, err = d.fetch(ctx, address)
	}
	main := readTree(file, err)
	if main.err != nil {
		return nil, fmt.Errorf("%s: %w", location, main.err)
	}
	if refRoot != "" {
		if d.root, err = locate(refRoot); err != nil {
			return nil, fmt.Errorf("--ref-root: %w", err)
		}
	}
	source, err := newOpenAPI(ctx, d, located{main.tree, address})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return source, nil
}

func newClient(caBundle string) *http.Client {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caBundle != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(caBundle))
	}
	return &http.Client{
		Timeout:       time.Minute,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

var supportedVersion = regexp.MustCompile(`^3\.[01](\.|$)`)

func newOpenAPI(ctx context.Context, d *documents, root located) (*openAPI, error) {
	version := root.member("openapi").value
	switch {
	case root.member("swagger").value != nil:
		return nil, errors.New("is Swagger 2; convert it to OpenAPI 3 first, such as with swagger2openapi")
	case version == nil:
		return nil, errors.New(`is not an OpenAPI document: it has no field "openapi"`)
	case !supportedVersion.MatchString(fmt.Sprint(version)):
		return nil, fmt.Errorf("is OpenAPI %.20s; import reads 3.0 and 3.1", fmt.Sprint(version))
	}
	d.read[root.in.String()] = readResult{tree: root.value}
	d.preload(ctx, root)
	legacy := strings.HasPrefix(fmt.Sprint(version), "3.0")
	o := &openAPI{
		root: root, documents: d, operations: map[string]operationAt{},
		schemas: &schemas{documents: d, main: root.in, legacy: legacy, converted: map[string]*definition{}},
	}
	paths, _ := root.member("paths").value.(map[string]any)
	for path, item := range paths {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		// Do not skip the path: a missing file would then look like the removal of its tools.
		if err := o.listPath(path, root.with(item)); err != nil {
			return nil, fmt.Errorf("the path %s: %w", path, err)
		}
	}
	return o, nil
}

func (o *openAPI) listPath(path string, item located) error {
	item, err := o.documents.follow(item)
	if err != nil {
		return err
	}
	members, _ := item.value.(map[string]any)
	for method := range members {
		// Whatever else a path holds is taken for an operation, so that a misspelt one is reported.
		if strings.HasPrefix(method, "x-") || slices.Contains([]string{"summary", "description", "servers", "parameters"}, method) {
			continue
		}
		at := operationAt{method: strings.ToUpper(method), path: path, item: item}
		if at.operation, err = o.documents.follow(item.member(method)); err != nil {
			return err
		}
		key := at.method + " " + path
		if _, twice := o.operations[key]; twice {
			return fmt.Errorf("has %s twice", at.method)
		}
		listed := listing{key: key, labels: []string{key, path}, safe: at.method == http.MethodGet}
		if listed.title, _ = at.operation.member("operationId").value.(string); manifest.ObjectName(listed.title) == "" {
			listed.title = method + strings.NewReplacer("{", "", "}", "").Replace(path)
		}
		for _, tag := range at.operation.member("tags").items() {
			listed.labels = append(listed.labels, fmt.Sprint("tag:", tag))
		}
		o.operations[key] = at
		o.listed = append(o.listed, listed)
	}
	return nil
}

func (o *openAPI) adapterType() string { return "OPENAPI" }

func (o *openAPI) listings() []listing { return o.listed }

func (o *openAPI) define(t *tool, s Settings) error {
	at := o.operations[t.key]
	if !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, at.method) {
		return fmt.Errorf("the gateway does not send %s", at.method)
	}
	var op operation
	if err := at.operation.decode(&op); err != nil {
		return err
	}
	summary, description := strings.TrimSpace(op.Summary), strings.TrimSpace(op.Description)
	if strings.HasPrefix(description, summary) {
		summary = ""
	}
	t.describe(cmp.Or(strings.TrimSpace(summary+"\n\n"+description), t.key))
	var err error
	t.Connection = s.connection("")
	if s.URL == "" {
		if t.Connection.URL, err = o.serverURL(at); err != nil {
			return err
		}
	}
	if t.Connection.Credential == nil {
		if t.Connection.Credential, err = o.credential(op, s); err != nil {
			return err
		}
	}
	return o.mapRequest(t, at)
}

var placeholder = regexp.MustCompile(`\{[^{}/]+\}`)

// serverURL returns the first server that is named nearest the operation, with its variables at their defaults.
func (o *openAPI) serverURL(at operationAt) (string, error) {
	address := "/"
	for _, scope := range []located{o.root, at.item, at.operation} {
		if servers := scope.member("servers").items(); len(servers) > 0 {
			server := scope.with(servers[0])
			template, _ := server.member("url").value.(string)
			address = placeholder.ReplaceAllStringFunc(template, func(variable string) string {
				if value := server.member("variables").member(strings.Trim(variable, "{}")).member("default").value; value != nil {
					return fmt.Sprint(value)
				}
				return variable
			})
		}
	}
	parsed, err := url.Parse(address)
	if err != nil || placeholder.MatchString(address) {
		return "", errNoURL
	}
	if parsed = o.root.in.ResolveReference(parsed); parsed.Scheme == "file" {
		return "", errNoURL
	}
	return strings.TrimSuffix(parsed.String(), "/"), nil
}

type securityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme"`
	In     string `json:"in"`
	Name   string `json:"name"`
}

// header returns the header that carries the Secret's whole value, or none for a bearer token.
func (s securityScheme) header() (string, error) {
	switch {
	case s.Type == "oauth2", s.Type == "openIdConnect", s.Type == "http" && strings.EqualFold(s.Scheme, "bearer"):
		return "", nil
	case s.Type == "http" && strings.EqualFold(s.Scheme, "basic"):
		return "Authorization", nil
	case s.Type == "apiKey" && s.In == "header":
		return s.Name, nil
	case s.Type == "apiKey":
		return "", fmt.Errorf("needs a key in the %s, and a credential goes only in a header", s.In)
	}
	return "", fmt.Errorf("is of a kind that import cannot set up (%q)", strings.TrimSpace(s.Type+" "+s.Scheme))
}

// credential returns a credential for the first security requirement that a single header can meet.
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
		header, err := scheme.header()
		if err == nil {
			return s.credential(cmp.Or(manifest.ObjectName(names[0]), "credential"), header), nil
		}
		refusal = fmt.Errorf("its security scheme %s %w", names[0], err)
	}
	if optional {
		return nil, nil
	}
	return nil, refusal
}
