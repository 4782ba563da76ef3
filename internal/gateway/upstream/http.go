package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

func callHTTP(ctx context.Context, exchange *exchange) spec.Result {
	request, err := buildRequest(ctx, exchange.call)
	if err != nil {
		return badArguments(err)
	}
	response, result := exchange.roundTrip(request, exchange.call.Write)
	if response == nil {
		return result
	}
	defer response.Body.Close()
	// The status counts as an answer even if the body cannot be read.
	result = spec.Result{Delivery: spec.Answered, Status: response.StatusCode}
	var body []byte
	if request.Method != http.MethodHead {
		body, err = readBody(response)
	}
	switch {
	case errors.Is(err, mcpwire.ErrTooLarge):
		result.Problem = tooLarge()
	case err != nil:
		result.Problem = failed(spec.Lost, err).Problem
	case len(body) > 0:
		setBody(&result, body, response)
	}
	if result.Problem == nil {
		result.Headers = answerHeaders(response.Header, exchange.call.HTTP.AnswerHeaders())
	}
	return result
}

func badArguments(err error) spec.Result {
	result := NotSent(CodeArgumentsUnusable, "The call cannot be sent: %v.", err)
	result.Problem.Fix = "Nothing was sent. Correct the argument, and call again."
	if slash, ok := errors.AsType[slashError](err); ok {
		result.Problem.Fix = fmt.Sprintf("Nothing was sent. If the value is right, tell the user that an admin must list %[1]q in "+
			"http.slashes, as kubectl writ import openapi --slashes %[1]s does.", slash.argument)
	}
	return result
}

func answerHeaders(header http.Header, names []string) json.RawMessage {
	found := map[string]string{}
	for _, name := range names {
		if values := header.Values(name); len(values) > 0 {
			found[http.CanonicalHeaderKey(name)] = strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD")
		}
	}
	if len(found) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(found)
	return encoded
}

// setBody gives text and JSON as the result's value, and anything else as a content block of MCP.
func setBody(result *spec.Result, body []byte, response *http.Response) {
	contentType := response.Header.Get("Content-Type")
	mediaType := spec.MediaType(contentType)
	_, parameters, _ := mime.ParseMediaType(contentType) // A malformed type has no charset.
	if !isText(mediaType, parameters["charset"], body) {
		result.Content = mediaBlock(body, mediaType, filename(response))
		return
	}
	text := decodeText(body, parameters["charset"])
	if len(text) > MaxResultBytes {
		result.Problem = tooLarge()
	} else if len(text) > 0 {
		result.Value, result.Problem = valueOf(text, spec.IsJSON(mediaType))
	}
}

// isText prefers text where it can, because redaction and rules cannot read anything else.
func isText(mediaType, charset string, body []byte) bool {
	switch {
	case strings.HasPrefix(mediaType, "text/"), spec.IsJSON(mediaType), spec.IsYAML(mediaType), strings.HasSuffix(mediaType, "+xml"),
		strings.HasSuffix(mediaType, "/xml"):
		return true
	case mediaType == "application/pdf":
		return false
	case utf8.Valid(body) && bytes.IndexByte(body, 0) < 0:
		return true
	}
	// Some frameworks add a charset to every type, so the content has the last word.
	return (charset != "" || strings.HasSuffix(mediaType, "/csv")) && strings.HasPrefix(http.DetectContentType(body), "text/")
}

// decodeText returns text as UTF-8 with no byte order mark. What cannot be decoded becomes U+FFFD.
func decodeText(body []byte, charset string) []byte {
	declared, err := htmlindex.Get(charset)
	// Servers often declare Latin-1 by default, and text that is valid UTF-8 is hardly ever anything else.
	if name := strings.ToLower(charset); utf8.Valid(body) && !strings.HasPrefix(name, "utf-16") && !strings.HasPrefix(name, "iso-2022") {
		return bytes.TrimPrefix(body, []byte("\uFEFF"))
	}
	if err != nil || declared == encoding.Replacement {
		declared = unicode.UTF8
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), body) // Decoders replace what they cannot read.
	return text
}

// modelImages are the types of image that model APIs take. They refuse a whole request for another.
var modelImages = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func mediaBlock(body []byte, mediaType, name string) json.RawMessage {
	type resource struct {
		URI      string `json:"uri"`
		MimeType string `json:"mimeType"`
		Blob     []byte `json:"blob"`
	}
	type block struct {
		Type     string    `json:"type"`
		Data     []byte    `json:"data,omitempty"`
		MimeType string    `json:"mimeType,omitempty"`
		Resource *resource `json:"resource,omitempty"`
	}
	if !strings.Contains(mediaType, "/") || strings.HasSuffix(mediaType, "/octet-stream") || !mcpwire.IsVisibleASCII(mediaType) {
		mediaType = spec.MediaType(http.DetectContentType(body))
	}
	media := block{Data: body, MimeType: mediaType}
	switch {
	case slices.Contains(modelImages, mediaType):
		media.Type = "image"
	case strings.HasPrefix(mediaType, "audio/"):
		media.Type = "audio"
	default:
		media = block{Type: "resource", Resource: &resource{"attachment:///" + url.PathEscape(name), mediaType, body}}
	}
	encoded, _ := json.Marshal([]block{media})
	return encoded
}

// filename returns the name that a server gives its answer, or else the end of the path.
func filename(response *http.Response) string {
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition")) // A malformed one names nothing.
	return path.Base(cmp.Or(parameters["filename"], response.Request.URL.Path))
}
