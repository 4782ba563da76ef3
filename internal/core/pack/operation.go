package pack

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

var (
	headerPattern      = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	placeholderPattern = regexp.MustCompile(`\{([^{}/]+)\}`)
	literalPathPattern = regexp.MustCompile(`^(/([A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})*)+$`)
	jsonTypePattern    = regexp.MustCompile(`(?i)^[a-z]+/([\w.+-]+\+)?json( *; *[\w.-]+=[\w.-]+)*$`)

	// transportHeaders decide where and how a request goes.
	transportHeaders = []string{
		"host", "connection", "content-length", "content-type", "content-encoding", "accept-encoding",
		"transfer-encoding", "te", "trailer", "upgrade", "expect", "traceparent", "tracestate",
	}
	// authorityHeaders decide who asks for what, so no argument may fill them.
	authorityHeaders = []string{"authorization", "proxy-authorization", "cookie", "x-http-method-override"}
)

func (c *Capability) checkOperation(faults *contract.Faults) {
	switch {
	case (c.Spec.HTTP == nil) == (c.Spec.MCP == nil):
		faults.Addf("http", "set exactly one of http and mcp")
	case c.Spec.HTTP != nil:
		c.checkHTTP(faults, *c.Spec.HTTP)
	case c.Spec.MCP.Tool == "":
		faults.Addf("mcp.tool", "is empty; give the tool's name on the server")
	}
}

func (c *Capability) checkHTTP(faults *contract.Faults, op spec.HTTPOperation) {
	checkEnum(faults, "http.method", op.Method, "GET", "POST", "PUT", "PATCH", "DELETE")
	if slices.Contains([]string{"PUT", "PATCH", "DELETE"}, op.Method) && !c.Spec.Risk.IsWrite() {
		faults.Addf("risk.effect", "is none, but %s changes something; say what", op.Method)
	}
	segments := strings.Split(op.Path, "/")
	if !literalPathPattern.MatchString(placeholderPattern.ReplaceAllString(op.Path, "x")) ||
		slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		faults.Addf("http.path", "%q is not a path; start it with /, write arguments as {name}, and leave out any query", op.Path)
	}
	for _, placeholder := range placeholderPattern.FindAllStringSubmatch(op.Path, -1) {
		c.checkArgument(faults, "http.path", placeholder[1])
	}
	for i, name := range op.Slashes {
		if !strings.Contains(op.Path, "{"+name+"}") {
			faults.Addf(fmt.Sprintf("http.slashes[%d]", i), "would have no effect, since http.path has no argument %q; remove it", name)
		}
	}
	for i, name := range op.Query {
		c.checkArgument(faults, fmt.Sprintf("http.query[%d]", i), name)
	}
	for _, header := range slices.Sorted(maps.Keys(op.Headers)) {
		path := "http.headers." + header
		checkHeader(faults, path, header)
		if slices.Contains(authorityHeaders, strings.ToLower(header)) {
			faults.Addf(path, "the agent may not set %s; use connection.credential", header)
		}
		c.checkArgument(faults, path, op.Headers[header])
	}
	c.checkBody(faults, op)
	c.checkJoined(faults, op)
}

// isOutsideBody reports whether the path, the query or a header names an argument.
func isOutsideBody(op spec.HTTPOperation, name string) bool {
	return strings.Contains(op.Path, "{"+name+"}") || slices.Contains(op.Query, name) ||
		slices.Contains(slices.Collect(maps.Values(op.Headers)), name)
}

func (c *Capability) checkBody(faults *contract.Faults, op spec.HTTPOperation) {
	switch {
	case op.ContentType == "":
	case !op.HasBody():
		faults.Addf("http.contentType", "would have no effect, since this %s has no body; remove it", op.Method)
	case op.ContentType != spec.FormContentType && !jsonTypePattern.MatchString(op.ContentType):
		faults.Addf("http.contentType", "%q cannot be sent; use %s, application/json or a type that ends in +json",
			op.ContentType, spec.FormContentType)
	}
	if op.Body == "" {
		return
	}
	c.checkArgument(faults, "http.body", op.Body)
	if !op.HasBody() {
		faults.Addf("http.body", "a GET has no body; remove it")
	}
	if isOutsideBody(op, op.Body) {
		faults.Addf("http.body", "argument %q is also in the path, query or headers; give it one place", op.Body)
	}
	if c.Input == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.Input.compiled.Properties)) {
		if name != op.Body && !isOutsideBody(op, name) {
			faults.Addf("http.body", "leaves no place for the argument %q; put that in path, query or headers", name)
		}
	}
}

func (c *Capability) checkJoined(faults *contract.Faults, op spec.HTTPOperation) {
	isForm := op.ContentType == spec.FormContentType
	for i, name := range op.Joined {
		path := fmt.Sprintf("http.joined[%d]", i)
		switch {
		case slices.Contains(op.Query, name):
		case isForm && op.Body != "":
			if !c.Input.MayHave([]string{op.Body, name}) {
				faults.Addf(path, "%q is neither in http.query nor among the properties of %q", name, op.Body)
			}
		case isOutsideBody(op, name), op.HasBody() && !isForm:
			faults.Addf(path, "would have no effect, since %q goes in neither the query nor a form; remove it", name)
		default:
			c.checkArgument(faults, path, name)
		}
	}
}

func checkHeader(faults *contract.Faults, path, name string) {
	switch {
	case !headerPattern.MatchString(name):
		faults.Addf(path, "%q is not an HTTP header name", name)
	case slices.Contains(transportHeaders, strings.ToLower(name)):
		faults.Addf(path, "the gateway sets %s itself; choose another header", name)
	}
}
