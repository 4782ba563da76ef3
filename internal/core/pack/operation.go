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
	mediaTypePattern   = regexp.MustCompile(`(?i)^[a-z][\w.+-]*/[\w.+-]+( *; *[\w.-]+=([\w.+-]+|"[ !#-+\--~]*"))*$`)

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
	default:
		c.checkMCP(faults, c.Spec.MCP)
	}
}

func (c *Capability) checkHTTP(faults *contract.Faults, op spec.HTTPOperation) {
	checkEnum(faults, "http.method", op.Method, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
	if slices.Contains([]string{"PUT", "PATCH", "DELETE"}, op.Method) && !c.Spec.Risk.IsWrite() {
		faults.Addf("risk.effect", "is none, but %s changes something; say what", op.Method)
	}
	segments := strings.Split(op.Path, "/")
	if !literalPathPattern.MatchString(placeholderPattern.ReplaceAllString(op.Path, "x")) ||
		slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		faults.Addf("http.path", "%q is not a path; start it with /, write arguments as {name}, and leave out any query", op.Path)
	}
	for _, placeholder := range placeholderPattern.FindAllStringSubmatch(op.Path, -1) {
		c.checkPlaced(faults, "http.path", placeholder[1])
	}
	for i, name := range op.Slashes {
		if !strings.Contains(op.Path, "{"+name+"}") {
			faults.Addf(fmt.Sprintf("http.slashes[%d]", i), "would have no effect, since http.path has no argument %q; remove it", name)
		}
	}
	for i, name := range op.Query {
		c.checkPlaced(faults, fmt.Sprintf("http.query[%d]", i), name)
	}
	for _, header := range slices.Sorted(maps.Keys(op.Headers)) {
		path := "http.headers." + header
		checkHeader(faults, path, header)
		if slices.Contains(authorityHeaders, strings.ToLower(header)) {
			faults.Addf(path, "the agent may not set %s; use connection.credential", header)
		}
		c.checkPlaced(faults, path, op.Headers[header])
	}
	for _, cookie := range slices.Sorted(maps.Keys(op.Cookies)) {
		if !headerPattern.MatchString(cookie) {
			faults.Addf("http.cookies."+cookie, "%q is not the name of a cookie", cookie)
		}
		c.checkPlaced(faults, "http.cookies."+cookie, op.Cookies[cookie])
	}
	c.checkFixed(faults, op)
	c.checkBody(faults, op)
	c.checkJoined(faults, op)
	c.checkEncodings(faults, op)
	checkAnswer(faults, op)
}

// checkPlaced checks the name of an argument in a request, which the agent gives or the operation fixes.
func (c *Capability) checkPlaced(faults *contract.Faults, path, name string) {
	if c.Input.Declares(name) || c.Spec.HTTP.FixedArguments()[name] == nil {
		c.checkArgument(faults, path, name)
	}
}

func (c *Capability) checkFixed(faults *contract.Faults, op spec.HTTPOperation) {
	checkObject(faults, "http.fixed", op.Fixed)
	for _, name := range slices.Sorted(maps.Keys(op.FixedArguments())) {
		switch {
		case c.Input.Declares(name), slices.Contains(c.Input.required(), name):
			faults.Addf("http.fixed."+name, "is also in inputSchema, though the agent cannot give it; remove it there")
		case op.Body != "" && name != op.Body && !isOutsideBody(op, name):
			faults.Addf("http.fixed."+name, "has no place in the request; put it in path, query, headers or cookies")
		}
	}
}

func checkAnswer(faults *contract.Faults, op spec.HTTPOperation) {
	if op.Accept != "" {
		checkMediaRanges(faults, "http.accept", op.Accept)
	}
	for i, header := range op.ResponseHeaders {
		switch path := fmt.Sprintf("http.responseHeaders[%d]", i); {
		case !headerPattern.MatchString(header):
			faults.Addf(path, "%q is not an HTTP header name", header)
		case GivesAuthority(header):
			faults.Addf(path, "%s would let the agent call the service directly; remove it", header)
		}
	}
}

// GivesAuthority reports whether a header of an answer is one that carries a session or a credential.
func GivesAuthority(header string) bool {
	header = strings.ToLower(header)
	return strings.HasPrefix(header, "set-cookie") || slices.Contains(authorityHeaders, header)
}

// IsReservedHeader reports whether no argument may go in a header.
func IsReservedHeader(header string) bool {
	return slices.Contains(transportHeaders, strings.ToLower(header)) || slices.Contains(authorityHeaders, strings.ToLower(header))
}

// isOutsideBody reports whether the path, the query, a header or a cookie names an argument.
func isOutsideBody(op spec.HTTPOperation, name string) bool { return placeOutsideBody(op, name) != "" }

func (c *Capability) checkBody(faults *contract.Faults, op spec.HTTPOperation) {
	switch {
	case op.ContentType == "":
	case !op.HasBody():
		faults.Addf("http.contentType", "would have no effect, since this %s has no body; remove it", op.Method)
	case op.Encoding[op.Body].Style == spec.StyleFile:
		checkMediaRanges(faults, "http.contentType", op.ContentType)
	case !mediaTypePattern.MatchString(op.ContentType):
		faults.Addf("http.contentType", "%q is not one media type, such as application/json", op.ContentType)
	case op.Body == "" && !spec.IsForm(op.ContentType) && !spec.IsJSON(op.ContentType) && !spec.IsYAML(op.ContentType):
		faults.Addf("http.contentType", "%q cannot be sent as an object of arguments; name the text or file in http.body", op.ContentType)
	}
	if op.Body == "" {
		return
	}
	c.checkPlaced(faults, "http.body", op.Body)
	if !op.HasBody() {
		faults.Addf("http.body", "a HEAD has no body; remove it")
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
	isForm := spec.IsForm(op.ContentType)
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
			c.checkPlaced(faults, path, name)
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
