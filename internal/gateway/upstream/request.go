package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// routingHeaders make proxies and frameworks override a request's host, path or method.
var routingHeaders = []string{
	"forwarded", "x-forwarded-host", "x-forwarded-prefix", "x-forwarded-uri", "x-original-url", "x-rewrite-url",
	"x-http-method", "x-method-override",
}

// slashError refuses an argument that only a change to its Capability would let through.
type slashError struct{ argument string }

func (e slashError) Error() string {
	return fmt.Sprintf(`the argument %q goes in the path, so it may hold no / or \ unless the Capability lists it in http.slashes`,
		e.argument)
}

// arguments holds a call's arguments, and tracks which of them have their place in the request.
type arguments struct {
	op   *spec.HTTPOperation
	all  map[string]json.RawMessage
	used map[string]bool
}

func newArguments(call Call) (*arguments, error) {
	a := &arguments{op: call.HTTP, used: map[string]bool{}}
	if err := mcpwire.Decode(call.Args, &a.all); err != nil || a.all == nil {
		return nil, errors.New("the arguments are not a JSON object")
	}
	fixed := a.op.FixedArguments()
	for _, name := range sortedKeys(fixed) {
		if a.all[name] != nil {
			return nil, fmt.Errorf("the argument %q is fixed by the Capability, so it must be left out", name)
		}
		a.all[name] = fixed[name]
	}
	return a, nil
}

// take returns an argument, or nil, and marks it as used.
func (a *arguments) take(name string) any {
	a.used[name] = true
	value, _ := canon.Decode(a.all[name])
	return value
}

func (a *arguments) unused() map[string]json.RawMessage {
	rest := maps.Clone(a.all)
	maps.DeleteFunc(rest, func(name string, _ json.RawMessage) bool { return a.used[name] })
	return rest
}

func decodeAll(raw map[string]json.RawMessage) map[string]any {
	values := make(map[string]any, len(raw))
	for name, text := range raw {
		values[name], _ = canon.Decode(text)
	}
	return values
}

// formEncoding returns the encoding of a field of a query or form. prefix is that of its key in the operation's encoding.
func (a *arguments) formEncoding(prefix, name string) spec.Encoding {
	e, isSet := a.op.Encoding[prefix+name]
	if !isSet && slices.Contains(a.op.Joined, name) {
		return spec.Encoding{Style: spec.StyleForm, Explode: new(false)}
	}
	return e
}

// path fills in the template so that no argument can leave its segment.
func (a *arguments) path() (string, error) {
	var path strings.Builder
	for template := a.op.Path; ; {
		literal, rest, found := strings.Cut(template, "{")
		path.WriteString(literal)
		if !found {
			return path.String(), nil
		}
		var name string
		name, template, _ = strings.Cut(rest, "}")
		e := a.op.Encoding[name]
		x, err := expand(a.op.NameOf(name), a.take(name), e)
		switch {
		case err != nil:
			return "", fmt.Errorf("the argument %.64q %w", name, err)
		case len(x.items) == 0, len(x.items) > 1 && e.Style == "", slices.ContainsFunc(x.items, hasDotSegment):
			return "", fmt.Errorf("the argument %q goes in the path, so it must be one value with no part that is empty or all dots", name)
		case strings.ContainsAny(strings.Join(x.items, ""), `/\`) && !slices.Contains(a.op.Slashes, name):
			return "", slashError{name}
		}
		path.WriteString(x.inPath())
	}
}

// hasDotSegment reports whether a server could read a segment of text as empty or all dots.
// Many servers decode %2F before they route, and some drop what follows a semicolon.
func hasDotSegment(text string) bool {
	return slices.ContainsFunc(strings.Split(strings.ReplaceAll(text, `\`, "/"), "/"), func(segment string) bool {
		segment, _, _ = strings.Cut(segment, ";")
		return strings.Trim(segment, ". ") == ""
	})
}

// header returns the arguments' headers under those of the call, which no argument can replace.
func (a *arguments) header(ours http.Header) (http.Header, error) {
	header := http.Header{"Accept": {cmp.Or(a.op.Accept, "application/json, text/plain;q=0.5")}}
	for _, field := range sortedKeys(a.op.Headers) {
		name := a.op.Headers[field]
		x, err := expand(field, a.take(name), a.op.Encoding[name])
		switch {
		case err != nil:
			return nil, fmt.Errorf("the argument %.64q %w", name, err)
		case len(x.items) == 0:
			continue
		case strings.ContainsFunc(strings.Join(x.items, ""), unicode.IsControl):
			return nil, fmt.Errorf("the argument %q goes in a header, so it may hold no control character", name)
		case slices.Contains(routingHeaders, strings.ToLower(field)):
			return nil, fmt.Errorf("the argument %q goes in the header %s, which could change where the request goes", name, field)
		}
		header.Set(field, x.inHeader())
	}
	maps.Copy(header, ours)
	cookies, err := a.cookies(header.Get("Cookie"))
	if cookies != "" {
		header.Set("Cookie", cookies)
	}
	return header, err
}

// cookies adds the arguments' cookies to those of a credential.
func (a *arguments) cookies(ours string) (string, error) {
	if len(a.op.Cookies) == 0 {
		return ours, nil
	}
	var taken []string
	for cookie := range strings.SplitSeq(ours, ";") {
		name, _, _ := strings.Cut(cookie, "=")
		taken = append(taken, strings.TrimSpace(name))
	}
	values := map[string]any{}
	for cookie, name := range a.op.Cookies {
		values[cookie] = a.take(name)
	}
	f, err := fill(values, taken, func(cookie string) spec.Encoding { return a.op.Encoding[a.op.Cookies[cookie]] })
	if err != nil {
		return "", err
	}
	return joinPresent("; ", ours, f.cookies()), nil
}

// query adds to the URL's own query the listed arguments, and for a request with no body all that are left.
func (a *arguments) query(ours string) (string, error) {
	values, argumentOf := map[string]any{}, map[string]string{}
	for _, argument := range a.op.Query {
		name := a.op.NameOf(argument)
		if argumentOf[name] = argument; a.all[argument] != nil {
			values[name] = a.take(argument)
		}
	}
	rest := a.unused()
	for _, name := range sortedKeys(rest) {
		// Policy knows the value by its argument, so it may not come under the service's name.
		if argument, listed := argumentOf[name]; listed && name != a.op.Body {
			return "", fmt.Errorf("the argument %.64q would be read as %.64q", name, argument)
		}
	}
	if !a.op.HasBody() {
		maps.Copy(values, decodeAll(rest))
	}
	taken, _ := url.ParseQuery(ours)
	encoding := func(name string) spec.Encoding { return a.formEncoding("", cmp.Or(argumentOf[name], name)) }
	f, err := fill(values, sortedKeys(taken), encoding, a.op.QueryNames()...)
	if err != nil {
		return "", err
	}
	return joinPresent("&", ours, f.urlEncoded()), nil
}

// fill makes a form of values. The taken names are the connection's, and the listed ones are arguments', given or not.
func fill(values map[string]any, taken []string, encoding func(string) spec.Encoding, listed ...string) (*form, error) {
	for _, name := range sortedKeys(values) {
		if root, _, _ := strings.Cut(name, "["); values[name] != nil && slices.Contains(taken, root) {
			return nil, fmt.Errorf("the argument %.64q is set by the Capability's connection, so it must be left out", name)
		}
	}
	f := newForm(slices.Concat(taken, listed)...)
	return f, f.addAll(values, encoding)
}

func joinPresent(separator, first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}

func buildRequest(ctx context.Context, call Call) (*http.Request, error) {
	args, err := newArguments(call)
	if err != nil {
		return nil, err
	}
	path, err := args.path()
	if err != nil {
		return nil, err
	}
	header, err := args.header(call.Header)
	if err != nil {
		return nil, err
	}
	base, query, _ := strings.Cut(call.URL, "?")
	if query, err = args.query(query); err != nil {
		return nil, err
	}
	body, contentType, err := args.body()
	if err != nil {
		return nil, err
	}
	if body != nil {
		header.Set("Content-Type", contentType)
	}
	return newRequest(ctx, call.HTTP.Method, joinPresent("?", strings.TrimSuffix(base, "/")+path, query), header, body)
}

// preventResending changes a write so that Go does not send it again when a reused connection drops. Go does so for a
// GET, and for any request with an Idempotency-Key, unless it has a body that cannot be read twice.
func preventResending(request *http.Request) {
	request.GetBody = nil
	if request.ContentLength > 0 || request.Method == http.MethodGet || request.Method == http.MethodHead {
		request.Body = io.NopCloser(request.Body)
		return
	}
	// An empty body of that kind would be chunked, which many servers refuse. Go sees only these spellings of the key.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, has := request.Header[name]; has {
			delete(request.Header, name)
			request.Header[strings.ToLower(name)] = values
		}
	}
}
