package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

func callHTTP(ctx context.Context, exchange *exchange) spec.Result {
	request, err := buildRequest(ctx, exchange.call)
	if err != nil {
		return NotSent(CodeArgumentsUnusable, "The call cannot be sent: %v.", err)
	}
	response, result := exchange.roundTrip(request, exchange.call.Write)
	if response == nil {
		return result
	}
	defer response.Body.Close()
	// The status counts as an answer even if the body cannot be read.
	result = spec.Result{Delivery: spec.Answered, Status: response.StatusCode}
	switch body, err := readBody(response); {
	case errors.Is(err, mcpwire.ErrTooLarge):
		result.Problem = tooLarge()
	case err != nil:
		result.Problem = failed(spec.Lost, err).Problem
	case len(body) > 0:
		mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
		result.Value, result.Problem = valueOf(body, strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json"))
	}
	return result
}

// routingHeaders make proxies and frameworks override a request's host, path or method.
var routingHeaders = []string{
	"forwarded", "x-forwarded-host", "x-forwarded-prefix", "x-forwarded-uri", "x-original-url", "x-rewrite-url",
	"x-http-method", "x-method-override",
}

// arguments holds a call's arguments, and tracks which of them the URL and headers have used.
type arguments struct {
	all  map[string]json.RawMessage
	used map[string]bool
}

// texts returns an argument as strings: none if it is absent, several if it is a list.
func (a arguments) texts(name string) ([]string, error) {
	a.used[name] = true
	value, _ := canon.Decode(a.all[name])
	texts, plain := plainTexts(value)
	if !plain {
		return nil, fmt.Errorf("the argument %.64q goes in the path or a header, so it must be text, a number or a boolean", name)
	}
	return texts, nil
}

// path fills in the template so that no argument can leave its segment.
func (a arguments) path(op *spec.HTTPOperation) (string, error) {
	var path strings.Builder
	for template := op.Path; ; {
		literal, rest, found := strings.Cut(template, "{")
		path.WriteString(literal)
		if !found {
			return path.String(), nil
		}
		var name string
		name, template, _ = strings.Cut(rest, "}")
		texts, err := a.texts(name)
		if err != nil {
			return "", err
		}
		if len(texts) != 1 || hasDotSegment(texts[0]) {
			return "", fmt.Errorf("the argument %q goes in the path, so it must be one value with no part that is empty or all dots", name)
		}
		if strings.ContainsAny(texts[0], `/\`) && !slices.Contains(op.Slashes, name) {
			return "", fmt.Errorf(
				`the argument %q goes in the path, so it may hold no / or \ unless the Capability lists it in http.slashes`, name)
		}
		path.WriteString(strings.ReplaceAll(url.QueryEscape(texts[0]), "+", "%20"))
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

func (a arguments) header(mapping map[string]string) (http.Header, error) {
	header := http.Header{"Accept": {"application/json, text/plain;q=0.5"}}
	for field, name := range mapping {
		texts, err := a.texts(name)
		if err != nil {
			return nil, err
		}
		value := strings.Join(texts, ",")
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("the argument %q goes in a header, so it may hold no control character", name)
		}
		if len(texts) == 0 {
			continue
		}
		if slices.Contains(routingHeaders, strings.ToLower(field)) {
			return nil, fmt.Errorf("the argument %q goes in the header %s, which could change where the request goes", name, field)
		}
		header.Set(field, value)
	}
	return header, nil
}

func (a arguments) unused() map[string]json.RawMessage {
	rest := maps.Clone(a.all)
	maps.DeleteFunc(rest, func(name string, _ json.RawMessage) bool { return a.used[name] })
	return rest
}

// query takes the listed arguments, and for a request with no body all that are left.
func (a arguments) query(op *spec.HTTPOperation) (string, error) {
	fields := map[string]json.RawMessage{}
	if !op.HasBody() {
		fields = a.unused()
	}
	for _, name := range op.Query {
		if value, given := a.all[name]; given {
			fields[name], a.used[name] = value, true
		}
	}
	return encodeForm(fields, op.Joined)
}

// body returns nil for a request that has none.
func (a arguments) body(op *spec.HTTPOperation) ([]byte, error) {
	if !op.HasBody() {
		return nil, nil
	}
	fields := a.unused()
	if op.Body != "" {
		delete(fields, op.Body)
		if len(fields) > 0 {
			extra := slices.Min(slices.Collect(maps.Keys(fields)))
			return nil, fmt.Errorf("the argument %.64q has no place in the request, whose body is %q", extra, op.Body)
		}
		whole := a.all[op.Body]
		if whole == nil || op.ContentType != spec.FormContentType {
			return whole, nil
		}
		if mcpwire.Decode(whole, &fields) != nil {
			return nil, fmt.Errorf("the argument %q is sent as a form, so it must be an object", op.Body)
		}
	}
	if op.ContentType != spec.FormContentType {
		return mcpwire.Encode(fields)
	}
	encoded, err := encodeForm(fields, op.Joined)
	return []byte(encoded), err
}

func buildRequest(ctx context.Context, call Call) (*http.Request, error) {
	args := arguments{all: map[string]json.RawMessage{}, used: map[string]bool{}}
	if err := mcpwire.Decode(call.Args, &args.all); err != nil {
		return nil, errors.New("the arguments are not a JSON object")
	}
	path, err := args.path(call.HTTP)
	if err != nil {
		return nil, err
	}
	header, err := args.header(call.HTTP.Headers)
	if err != nil {
		return nil, err
	}
	query, err := args.query(call.HTTP)
	if err != nil {
		return nil, err
	}
	body, err := args.body(call.HTTP)
	if err != nil {
		return nil, err
	}
	if body != nil && call.HTTP.ContentType != "" {
		header.Set("Content-Type", call.HTTP.ContentType)
	}
	maps.Copy(header, call.Header)
	address := strings.TrimSuffix(strings.TrimSuffix(call.URL, "/")+path+"?"+query, "?")
	return newRequest(ctx, call.HTTP.Method, address, header, body)
}
