// Package importertest checks the requests of imported tools against their OpenAPI document, with kin-openapi's validator.
package importertest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

var addDecoders = sync.OnceFunc(func() {
	openapi3filter.RegisterBodyDecoder("application/strategic-merge-patch+json", openapi3filter.JSONBodyDecoder)
	openapi3filter.RegisterBodyDecoder("application/merge-patch+json", openapi3filter.JSONBodyDecoder)
})

// checker sends calls to a server that keeps the request.
type checker struct {
	*testing.T
	document *openapi3.T
	url      string
	sender   *upstream.Sender
	received chan *http.Request
}

// CheckDocument imports every operation of a document. It calls each tool with only its required arguments, with some
// of the others and with all, and requires that the validator accepts each request. At least 98% of the operations must import.
func CheckDocument(t *testing.T, file string) {
	t.Helper()
	addDecoders()
	document, err := openapi3.NewLoader().LoadFromFile(file)
	if err != nil {
		t.Fatal(err)
	}
	c := &checker{T: t, document: document, sender: upstream.NewSender(), received: make(chan *http.Request, 1)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		kept := r.Clone(t.Context())
		kept.Body = io.NopCloser(bytes.NewReader(body))
		c.received <- kept
	}))
	defer server.Close()
	c.url = server.URL

	var operations []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			operations = append(operations, method+" "+path)
		}
	}
	slices.Sort(operations)
	imported, requests := 0, 0
	for _, capability := range c.importAll(file, operations) {
		imported, requests = imported+1, requests+c.checkTool(capability)
	}
	t.Logf("%d of %d operations import, and the validator checked %d requests", imported, len(operations), requests)
	if imported*100 < len(operations)*98 {
		t.Error("fewer than 98% of the operations import")
	}
}

// importAll makes several imports, since a Release holds only so many tools.
func (c *checker) importAll(file string, operations []string) (all []*pack.Capability) {
	settings := importer.Settings{Name: "api", URL: c.url, Approvers: []string{"lead"}}
	source, err := importer.OpenAPI(c.Context(), file, "", settings)
	if err != nil {
		c.Fatal(err)
	}
	for settings.Include = range slices.Chunk(operations, 500) {
		request := importer.Request{Dir: filepath.Join(c.TempDir(), "api"), Settings: settings, Now: time.Now()}
		plan, err := importer.NewPlan(c.Context(), source, request)
		if err != nil {
			c.Fatal(err)
		}
		for _, skipped := range plan.Skipped {
			c.Logf("skipped %s: %s", skipped.About, skipped.Text)
		}
		all = append(all, plan.Pin.Capabilities...)
	}
	return all
}

func (c *checker) checkTool(capability *pack.Capability) (requests int) {
	root, _ := canon.Decode(capability.Spec.InputSchema)
	g := &generator{Rand: rand.New(rand.NewPCG(1, 2)), root: root} //nolint:gosec // A test must repeat.
	for _, optional := range []float64{0, 0.5, 1} {
		args, err := g.arguments(capability, optional)
		if err == nil {
			err = c.call(capability.Spec.HTTP, args)
		}
		if err != nil {
			c.Errorf("%s with %.600s: %.600v", capability.Spec.Tool, encode(args), err)
			break
		}
		requests++
	}
	return requests
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // It holds only what JSON can.
	return text
}

// arguments tries until some fit. The chance of an optional property drifts, since alternatives may exclude or need one.
func (g *generator) arguments(capability *pack.Capability, optional float64) (args schema, err error) {
	const tries = 400
	for try := range tries {
		g.optional = optional + (0.3-optional)*min(float64(try)/50, 1)
		args = members(g.value(g.root, 0))
		// An empty or null segment would name another operation, so the gateway refuses one that a schema allows.
		refused := slices.ContainsFunc(variable.FindAllStringSubmatch(capability.Spec.HTTP.Path, -1), func(match []string) bool {
			value, given := args[match[1]]
			return given && (value == nil || value == "" || strings.ContainsAny(fmt.Sprint(value), `/\`))
		})
		violations := capability.Input.Violations(args)
		if len(violations) == 0 && !refused {
			return args, nil
		}
		err = fmt.Errorf("no arguments could be made up: %v", violations)
	}
	return args, err
}

func (c *checker) call(op *spec.HTTPOperation, args schema) error {
	result := c.sender.Send(c.Context(), upstream.Call{URL: c.url, HTTP: op, Args: encode(args)})
	if result.Delivery != spec.Answered {
		return fmt.Errorf("it was not sent: %s", result.Problem)
	}
	request := <-c.received
	input, err := c.route(op, request)
	if err != nil {
		return err
	}
	// The validator would not miss an optional argument that was dropped.
	for _, name := range op.Query {
		arrived := request.URL.Query().Get(op.NameOf(name))
		if text, isText := args[name].(string); isText && op.Encoding[name].ContentType == "" && arrived != text {
			return fmt.Errorf("%s arrived as %q", name, arrived)
		}
	}
	if args[op.Body] != nil && request.ContentLength == 0 && !spec.IsForm(op.ContentType) {
		return fmt.Errorf("%s did not arrive", op.Body)
	}
	err = openapi3filter.ValidateRequest(c.Context(), input)
	faults, isList := errors.AsType[openapi3.MultiError](err)
	if !isList {
		return err
	}
	return errors.Join(slices.DeleteFunc(faults, func(fault error) bool { return c.fitsAnAlternative(input, fault) })...)
}

// fitsAnAlternative checks a parameter again that may be a string or a list, which the validator reads only as the last of those.
func (c *checker) fitsAnAlternative(input *openapi3filter.RequestValidationInput, fault error) bool {
	failure, _ := errors.AsType[*openapi3filter.RequestError](fault)
	if failure == nil || failure.Parameter == nil || failure.Parameter.Schema == nil {
		return false
	}
	return slices.ContainsFunc(failure.Parameter.Schema.Value.OneOf, func(alternative *openapi3.SchemaRef) bool {
		parameter := *failure.Parameter
		parameter.Schema = alternative
		return openapi3filter.ValidateParameter(c.Context(), input, &parameter) == nil
	})
}

var variable = regexp.MustCompile(`\{([^{}]+)\}`)

// route matches a request to its operation. The validator's routers refuse documents with small faults, as GitHub's has.
func (c *checker) route(op *spec.HTTPOperation, request *http.Request) (*openapi3filter.RequestValidationInput, error) {
	paths := c.document.Paths.Map()
	path := op.Path
	if paths[path] == nil {
		// Import renames an argument whose name the query has too.
		path = strings.ReplaceAll(path, "_path}", "}")
	}
	literals := variable.Split(path, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	values := regexp.MustCompile("^" + strings.Join(literals, "([^/]+)") + "$").FindStringSubmatch(request.URL.EscapedPath())
	item := paths[path]
	if values == nil || item == nil || item.GetOperation(request.Method) == nil {
		return nil, fmt.Errorf("%s %s is not the operation at %s", request.Method, request.URL, path)
	}
	input := &openapi3filter.RequestValidationInput{
		Request: request, PathParams: map[string]string{},
		Route: &routers.Route{
			Spec: c.document, Path: path, PathItem: item, Method: request.Method, Operation: item.GetOperation(request.Method),
		},
		Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, MultiError: true,
		},
	}
	for i, name := range variable.FindAllStringSubmatch(path, -1) {
		input.PathParams[name[1]], _ = url.PathUnescape(values[i+1]) // The server has parsed it.
	}
	return input, nil
}
