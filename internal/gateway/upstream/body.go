package upstream

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"path"
	"strings"
	"unicode"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const binaryType = "application/octet-stream"

// body returns nil for a request that has none.
func (a *arguments) body() (content []byte, contentType string, err error) {
	if !a.op.HasBody() {
		return nil, "", nil
	}
	contentType = cmp.Or(a.op.ContentType, spec.JSONContentType)
	rest := a.unused()
	if a.op.Body == "" && spec.IsForm(contentType) {
		return a.formBody(decodeAll(rest), "")
	} else if a.op.Body == "" {
		content, err = mcpwire.Encode(rest)
		return content, contentType, err
	}
	whole := rest[a.op.Body]
	if delete(rest, a.op.Body); len(rest) > 0 {
		return nil, "", fmt.Errorf("the argument %.64q has no place in the request, whose body is %q", sortedKeys(rest)[0], a.op.Body)
	}
	if whole == nil || (spec.IsJSON(contentType) && a.op.Encoding[a.op.Body].Style != spec.StyleFile) {
		return whole, contentType, nil
	}
	return a.wholeBody(whole, contentType)
}

// wholeBody writes the argument that body names, as a type that is not JSON.
func (a *arguments) wholeBody(whole json.RawMessage, contentType string) ([]byte, string, error) {
	value, _ := canon.Decode(whole)
	text, isText := value.(string)
	fields, isObject := value.(map[string]any)
	switch {
	case value == nil:
		return nil, "", nil
	case a.op.Encoding[a.op.Body].Style == spec.StyleFile:
		file, err := readFile(value, a.op.ContentType)
		if err != nil {
			return nil, "", fmt.Errorf("the argument %q %w", a.op.Body, err)
		}
		return []byte(file.content), file.contentType, nil
	case spec.IsForm(contentType) && isObject:
		return a.formBody(fields, a.op.Body+".")
	case spec.IsForm(contentType):
		return nil, "", fmt.Errorf("the argument %q is sent as a form, so it must be an object", a.op.Body)
	case isText:
		return []byte(text), contentType, nil
	case spec.IsYAML(contentType):
		return whole, contentType, nil
	}
	return nil, "", fmt.Errorf("the argument %q is sent as %s, so it must be text", a.op.Body, contentType)
}

// formBody writes fields, whose keys in the operation's encoding start with prefix.
func (a *arguments) formBody(fields map[string]any, prefix string) ([]byte, string, error) {
	isMultipart := spec.MediaType(a.op.ContentType) == spec.MultipartContentType
	f := newForm(a.op.QueryNames()...)
	err := f.addAll(fields, func(name string) spec.Encoding {
		e := a.formEncoding(prefix, name)
		if isMultipart && e.Style == "" && !spec.IsJSON(e.ContentType) && !isFlat(fields[name]) {
			return spec.Encoding{ContentType: spec.JSONContentType, Explode: new(true)}
		}
		return e
	})
	switch {
	case err != nil:
		return nil, "", err
	case isMultipart:
		return f.multipart()
	}
	return []byte(f.urlEncoded()), a.op.ContentType, nil
}

func (f *form) multipart() ([]byte, string, error) {
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	for _, field := range f.fields {
		// Parsers disagree on escapes in these, so one could read another name than policy saw.
		if strings.ContainsFunc(field.name+field.filename, unicode.IsControl) || strings.ContainsAny(field.name+field.filename, `"\`) {
			return nil, "", fmt.Errorf("the name or filename of %.64q may hold no quote, backslash or control character", field.name)
		}
		disposition := `form-data; name="` + field.name + `"`
		if field.filename != "" {
			disposition += `; filename="` + field.filename + `"`
		}
		header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
		if field.encoding.ContentType != "" {
			header.Set("Content-Type", field.encoding.ContentType)
		}
		part, err := writer.CreatePart(header)
		if err == nil {
			_, err = io.WriteString(part, strings.Join(field.items, field.delimiter))
		}
		if err != nil {
			return nil, "", err
		}
	}
	err := writer.Close()
	return body.Bytes(), writer.FormDataContentType(), err
}

// file is a value of the style file.
type file struct{ name, contentType, content string }

// readFile reads a file, whose type must be in a list such as "image/png, image/*". An empty list allows any.
func readFile(value any, types string) (f file, err error) {
	object, _ := value.(map[string]any)
	text, hasText := object["text"].(string)
	encoded, hasBase64 := object["base64"].(string)
	if hasText == hasBase64 {
		return f, errors.New(`is a file, so it must be an object with either "text" or "base64"`)
	}
	if f.content = text; hasBase64 {
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
		if err != nil {
			return f, errors.New(`has a "base64" that is not valid`)
		}
		f.content = string(data)
	}
	f.name, _ = object["filename"].(string)
	if strings.Contains(f.name, "/") {
		return f, errors.New(`has a "filename" with a / in it`)
	}
	given, _ := object["contentType"].(string)
	f.contentType, err = fileType(given, cmp.Or(types, "*/*"))
	return f, err
}

func fileType(given, types string) (string, error) {
	for allowed := range strings.SplitSeq(types, ",") {
		if given == "" && !strings.Contains(allowed, "*") {
			return strings.TrimSpace(allowed), nil
		}
		bare, parameters, err := mime.ParseMediaType(cmp.Or(given, binaryType))
		// A server would read a form as fields, which policy has not seen.
		if fits, _ := path.Match(spec.MediaType(allowed), bare); fits && err == nil && !spec.IsForm(bare) {
			return mime.FormatMediaType(bare, parameters), nil
		}
	}
	return "", fmt.Errorf(`needs a "contentType" that fits %s, and is not a form`, types)
}
