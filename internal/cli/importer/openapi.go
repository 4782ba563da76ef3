package importer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/cli/manifest"
)

var errNoURL = errors.New("the document gives no whole URL of a server; say where the service is with --url")

// openAPI is a document of Swagger 2.0, or OpenAPI 3.0 or 3.1. Libraries for the format hold
// numbers as float64, and refuse a whole document for one bad operation.
type openAPI struct {
	root       located
	isSwagger  bool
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
	d := &documents{client: newClient(s.CABundle), read: map[string]readResult{}, named: map[string][]located{}}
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
	source, err := newOpenAPI(ctx, d, located{value: main.tree, in: address})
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
	swagger := root.member("swagger").value
	switch {
	case version == nil && swagger != nil:
		if text := fmt.Sprint(swagger); text != "2.0" && text != "2" {
			return nil, fmt.Errorf("is Swagger %.20s; import reads 2.0, and OpenAPI 3.0 and 3.1", text)
		}
	case version == nil:
		return nil, errors.New(`is not an OpenAPI document: it has no field "openapi" or "swagger"`)
	case !supportedVersion.MatchString(fmt.Sprint(version)):
		return nil, fmt.Errorf("is OpenAPI %.20s; import reads Swagger 2.0, and OpenAPI 3.0 and 3.1", fmt.Sprint(version))
	}
	d.read[root.in.String()] = readResult{tree: root.value}
	d.preload(ctx, root)
	home := "#/components/schemas/"
	if version == nil {
		root, home = upgradeRoot(root), "#/definitions/"
	}
	legacy := !strings.HasPrefix(fmt.Sprint(version), "3.1")
	o := &openAPI{
		root: root, isSwagger: version == nil, documents: d, operations: map[string]operationAt{},
		schemas: &schemas{documents: d, main: root.in, home: home, legacy: legacy, converted: map[string]*definition{}},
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
		listed := listing{key: key, labels: []string{key, path}, safe: at.method == http.MethodGet || at.method == http.MethodHead}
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

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func (o *openAPI) define(t *tool, s Settings) error {
	at := o.operations[t.key]
	if !slices.Contains(methods, at.method) {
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
	if o.isSwagger {
		if at, err = o.upgrade(at); err != nil {
			return err
		}
	}
	if err := o.connect(t, at, s); err != nil {
		return err
	}
	if t.Connection.Credential == nil {
		if t.Connection.Credential, err = o.credential(op, s); err != nil {
			return err
		}
	}
	if err := o.mapRequest(t, at, s); err != nil {
		return err
	}
	o.mapResponses(t, at, s)
	return nil
}

var placeholder = regexp.MustCompile(`\{[^{}/]+\}`)

// connect sets a tool's connection, apart from any credential that the document asks for.
func (o *openAPI) connect(t *tool, at operationAt, s Settings) error {
	address := o.serverURL(t, at, s)
	server, err := url.Parse(address)
	if t.Connection = s.connection(""); s.URL != "" {
		if given, _ := url.Parse(s.URL); err == nil && given != nil && given.Path == "" && strings.Trim(server.Path, "/") != "" {
			t.hint(hintBasePath, server.Path)
		}
		return nil
	}
	if err != nil || placeholder.MatchString(address) {
		return errNoURL
	}
	if server = o.root.in.ResolveReference(server); server.Scheme == "file" {
		return errNoURL
	}
	t.Connection.URL = strings.TrimSuffix(server.String(), "/")
	if o.isSwagger && o.root.in.Scheme == "file" && len(o.root.member("schemes").items())+len(at.operation.member("schemes").items()) == 0 {
		t.hint(hintScheme, t.Connection.URL)
	}
	return nil
}

// serverURL returns the first server that is named nearest the operation, with its variables as --fixed or their defaults give them.
func (o *openAPI) serverURL(t *tool, at operationAt, s Settings) string {
	server := o.root.with(tree{"url": "/"})
	for _, scope := range []located{o.root, at.item, at.operation} {
		if servers := scope.member("servers").items(); len(servers) > 0 {
			server = scope.with(servers[0])
		}
	}
	return placeholder.ReplaceAllStringFunc(server.member("url").text(), func(variable string) string {
		name := strings.Trim(variable, "{}")
		if value, isSet := s.fixedValue(name); isSet {
			t.used = append(t.used, flagFixed+name)
			return value
		}
		if value := server.member("variables").member(name).member("default").value; value != nil {
			return fmt.Sprint(value)
		}
		return variable
	})
}
