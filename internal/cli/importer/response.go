package importer

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// The limits of a Capability's http.
const maxResponseHeaders, maxAccept = 32, 1024

// plainSuccesses need no outcome rule.
var plainSuccesses = []int32{http.StatusOK, http.StatusCreated, http.StatusNoContent}

// mapResponses says which answers are successes, which types to ask for, and which headers the agent gets.
func (o *openAPI) mapResponses(t *tool, at operationAt, s Settings) {
	responses := at.operation.member("responses")
	keys := slices.Sorted(maps.Keys(responses.members()))
	only3xx := !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "2") })
	statuses := slices.Clone(plainSuccesses)
	var types, errorTypes []string
	for _, key := range keys {
		// A response that cannot be read still has its status.
		response, _ := o.documents.follow(responses.member(key))
		offered := slices.Sorted(maps.Keys(response.member("content").members()))
		successes := successStatuses(key, at.method, only3xx)
		if successes == nil && (key != "default" || !only3xx) {
			errorTypes = append(errorTypes, offered...)
			continue
		}
		statuses, types = append(statuses, successes...), append(types, offered...)
		addResponseHeaders(t.HTTP, response.member("headers").members())
		for _, mediaType := range offered {
			if flag := o.successFlag(response.member("content").member(mediaType).member("schema")); flag != "" && len(s.Errors) == 0 {
				t.hint(hintErrors, flag)
			}
		}
	}
	if slices.Sort(statuses); !slices.Equal(slices.Compact(slices.Clone(statuses)), plainSuccesses) {
		t.Outcome.Applied = []spec.AnswerMatch{{Status: slices.Compact(statuses)}}
	}
	t.HTTP.Accept = cmp.Or(t.HTTP.Accept, accept(types, errorTypes))
}

// successStatuses returns the statuses that a key of responses stands for, if they are successes. A redirect is one
// only where the operation has no other, as for a download. After a write, only 303 says that it was made.
func successStatuses(key, method string, only3xx bool) []int32 {
	status, _ := strconv.ParseInt(key, 10, 32)
	isRead := method == http.MethodGet || method == http.MethodHead
	switch {
	case strings.EqualFold(key, "2XX"):
		return []int32{http.StatusAccepted, http.StatusNonAuthoritativeInfo, http.StatusResetContent, http.StatusPartialContent}
	case status/100 == 2,
		only3xx && (status == http.StatusSeeOther || isRead && (status == http.StatusFound || status == http.StatusTemporaryRedirect)):
		return []int32{int32(status)}
	}
	return nil
}

var (
	// uninformative headers are about the message or the browser, and not about the answer.
	uninformative = regexp.MustCompile(`(?i)^(access-control-|transfer-|connection$|date$|server$|vary$|cache-control$)`)
	bodyHeader    = regexp.MustCompile(`(?i)^content-(type|length|encoding)$`)
	secretHeader  = regexp.MustCompile(`(?i)auth|session|secret|api-?key|[cx]srf|(access|refresh|subject)-?token`)
	headerName    = regexp.MustCompile(`^[\w.-]{1,256}$`)
)

func addResponseHeaders(op *spec.HTTPOperation, headers map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		known := slices.ContainsFunc(op.AnswerHeaders(), func(other string) bool { return strings.EqualFold(name, other) })
		useless := uninformative.MatchString(name) || (bodyHeader.MatchString(name) && op.Method != http.MethodHead)
		unsafe := pack.GivesAuthority(name) || secretHeader.MatchString(name) || !headerName.MatchString(name)
		if !known && !useless && !unsafe && len(op.ResponseHeaders) < maxResponseHeaders {
			op.ResponseHeaders = append(op.ResponseHeaders, name)
		}
	}
}

// accept returns "" where the gateway's own Accept will do. The agent gets no choice of type, because redactions
// and rules that follow paths can read only JSON.
func accept(types, errorTypes []string) string {
	types = usableTypes(types)
	if len(types) == 0 || slices.Contains(types, spec.JSONContentType) || slices.Equal(types, []string{"text/plain"}) {
		return ""
	}
	if slices.Contains(types, "*/*") {
		types = append(types, spec.JSONContentType)
	}
	rank := func(mediaType string) int {
		return slices.Index([]bool{
			spec.IsJSON(mediaType), isTextType(mediaType), strings.HasPrefix(mediaType, "image/"), !strings.Contains(mediaType, "*"), true,
		}, true)
	}
	slices.SortStableFunc(types, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	header := types[0]
	add := func(item string) {
		if len(header)+len(", ")+len(item) <= maxAccept {
			header += ", " + item
		}
	}
	for _, mediaType := range types[1:] {
		add(mediaType + ";q=0.5")
	}
	// A server that cannot write its error in a type that was asked for says 406 instead.
	for _, mediaType := range usableTypes(errorTypes) {
		if spec.IsJSON(mediaType) && !slices.Contains(types, mediaType) {
			add(mediaType + ";q=0.1")
		}
	}
	return header
}

func usableTypes(types []string) (usable []string) {
	for _, mediaType := range types {
		if mediaType = cleanType(mediaType); mediaType != "" && !slices.Contains(usable, mediaType) {
			usable = append(usable, mediaType)
		}
	}
	return usable
}

// successFlag returns the name of a field such as ok, by which a server may report an error inside a success.
func (o *openAPI) successFlag(schema located) string {
	fields := o.schemas.fields(schema)
	for _, name := range []string{"ok", "success"} {
		if field, has := fields[name]; has && o.schemas.mayBe(field, "boolean") {
			return name
		}
	}
	return ""
}
