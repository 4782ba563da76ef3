package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

// bodyKind is how the gateway writes a body. The kinds are in order of preference, least first.
type bodyKind int

const (
	unsendableBody bodyKind = iota
	// misfitBody is JSON of a type that its schema cannot describe, such as a JSON Patch that is an object.
	misfitBody
	fileBody
	textBody
	yamlBody
	multipartBody
	formEncodedBody
	// uploadBody is a multipart form with files, which a URL-encoded one cannot carry.
	uploadBody
	anyJSONBody
	otherJSONBody
	mergePatchBody
	// strategicPatchBody is what kubectl patch sends. A merge patch would replace a whole list, such as a pod's containers.
	strategicPatchBody
	plainJSONBody
)

// media is one of the types that a body may have.
type media struct {
	contentType string
	kind        bodyKind
	at, schema  located
}

// addBody makes the body one argument, so that its schema holds as it is written, and none of its fields can collide.
func (m *mapping) addBody(at located) error {
	at, err := m.documents.follow(at)
	if err != nil {
		return fmt.Errorf("its body: %w", err)
	}
	offered := m.offeredMedia(at.member("content"))
	if len(offered) == 0 {
		return errors.New("its requestBody has no content")
	}
	chosen := slices.MaxFunc(offered, func(a, b media) int { return cmp.Compare(a.kind, b.kind) })
	hidden := m.credentialFields(chosen.schema)
	// Few documents say that a body is required, but one that has required fields surely is.
	required := at.member("required").value == true || slices.ContainsFunc(m.schemas.required(chosen.schema), func(name string) bool {
		return !slices.Contains(hidden, name)
	})
	op := m.tool.HTTP
	switch {
	case op.Method == http.MethodHead, op.Method == http.MethodGet && !required:
		if required || len(m.schemas.fields(chosen.schema)) > 0 {
			return m.leaveOut(required, "body", "OpenAPI gives it no meaning with "+op.Method)
		}
		return nil
	case chosen.kind == unsendableBody:
		return fmt.Errorf("its body is %s, which the gateway cannot write", chosen.contentType)
	}
	op.Body = m.freeName("body", "content")
	schema, err := m.encodeBody(chosen, offered)
	if err != nil {
		return err
	}
	description := at.member("description").text()
	if chosen.kind == mergePatchBody || chosen.kind == strategicPatchBody {
		description = strings.TrimSpace(cmp.Or(description, m.schemas.description(schema)) + "\nIt is sent as " + op.ContentType + ".")
	}
	return m.addArgument(op.Body, schema, description, required, hidden...)
}

func (m *mapping) offeredMedia(content located) (offered []media) {
	for _, key := range slices.Sorted(maps.Keys(content.members())) {
		one := media{contentType: cmp.Or(cleanType(key), key), at: content.member(key), schema: content.member(key).member("schema")}
		if one.schema.value == nil {
			one.schema.value = tree{}
		}
		if cleanType(key) != "" {
			one.kind = m.kindOf(spec.MediaType(key), one)
		}
		offered = append(offered, one)
	}
	return offered
}

var mediaRange = regexp.MustCompile(`^[a-z*][\w.+-]*/[\w.+*-]+(; [\w.-]+=([\w.+-]+|"[^",\\]*"))*$`)

// cleanType returns a media type without its charset, since all text is UTF-8. It returns "" for one that is malformed.
func cleanType(mediaType string) string {
	const longest = 128
	bare, parameters, _ := mime.ParseMediaType(mediaType)
	delete(parameters, "charset")
	delete(parameters, "boundary")
	if cleaned := mime.FormatMediaType(bare, parameters); mediaRange.MatchString(cleaned) && len(cleaned) <= longest {
		return cleaned
	}
	return ""
}

func isTextType(mediaType string) bool {
	bare := spec.MediaType(mediaType)
	return strings.HasPrefix(bare, "text/") || strings.HasSuffix(bare, "/xml") || strings.HasSuffix(bare, "+xml")
}

func (m *mapping) kindOf(bare string, one media) bodyKind {
	isBinary, isRange := m.schemas.isBinary(one.schema), strings.Contains(bare, "*")
	switch {
	case spec.IsJSON(bare):
		return m.kindOfJSON(bare, one.schema)
	case (bare == "*/*" || bare == "application/*") && !isBinary:
		return anyJSONBody
	case bare == spec.FormContentType:
		return formEncodedBody
	case bare == spec.MultipartContentType && len(m.fileFields(one)) > 0:
		return uploadBody
	case bare == spec.MultipartContentType:
		return multipartBody
	case strings.HasPrefix(bare, "multipart/"):
		return unsendableBody
	case spec.IsYAML(bare) && !isRange:
		return yamlBody
	case !isRange && (isTextType(bare) || m.schemas.isEncoded(one.schema)):
		return textBody
	}
	return fileBody
}

func (m *mapping) kindOfJSON(bare string, schema located) bodyKind {
	isList := m.schemas.mayBe(schema, "array")
	switch {
	case bare == spec.JSONContentType:
		return plainJSONBody
	case strings.Contains(bare, "*"):
		return anyJSONBody
	case strings.HasSuffix(bare, "json-patch+json") && !isList, strings.HasSuffix(bare, "merge-patch+json") && isList:
		return misfitBody
	case strings.HasSuffix(bare, "strategic-merge-patch+json"):
		return strategicPatchBody
	case strings.HasSuffix(bare, "merge-patch+json"):
		return mergePatchBody
	}
	return otherJSONBody
}

// encodeBody says in the operation how the body is written, and returns the schema of its argument.
func (m *mapping) encodeBody(chosen media, offered []media) (located, error) {
	op := m.tool.HTTP
	if chosen.contentType != spec.JSONContentType && chosen.kind != anyJSONBody {
		op.ContentType = chosen.contentType
	}
	switch chosen.kind {
	case fileBody:
		var types []string
		for _, other := range offered {
			if other.kind == fileBody && len(strings.Join(append(types, other.contentType), ", ")) <= maxArgument {
				types = append(types, other.contentType)
			}
		}
		op.ContentType = strings.Join(types, ", ")
		m.setEncoding(op.Body, spec.Encoding{Style: spec.StyleFile})
		return chosen.schema.with(fileSchema(types, false)), nil
	case textBody:
		return m.asText(chosen.schema, chosen.contentType), nil
	case formEncodedBody, multipartBody, uploadBody:
		return m.encodeForm(chosen)
	default:
		return chosen.schema, nil
	}
}

// asText returns the schema of a value that the model must write out itself, such as XML.
func (m *mapping) asText(schema located, mediaType string) located {
	if m.schemas.mayBe(schema, "string") && !m.schemas.isBinary(schema) {
		return schema
	}
	text := tree{"type": "string", "contentMediaType": mediaType}
	if m.schemas.isComposite(schema) {
		text["contentSchema"] = schema
	}
	return schema.with(text)
}

func (m *mapping) encodeForm(form media) (located, error) {
	fields, files := m.schemas.fields(form.schema), map[string]tree{}
	if form.kind == uploadBody {
		files = m.fileFields(form)
	}
	readOnly := m.schemas.readOnly(form.schema)
	for name, schema := range fields {
		var stated serialization
		if err := form.at.member("encoding").member(name).decode(&stated); err != nil {
			return form.schema, fmt.Errorf("the encoding of %s: %w", name, err)
		}
		e := m.fieldEncoding(stated, schema, form.kind != formEncodedBody)
		if files[name] != nil {
			e = spec.Encoding{Style: spec.StyleFile, ContentType: strings.Join(m.fileTypes(form, name, schema), ", ")}
		}
		if !slices.Contains(readOnly, name) && !slices.Contains(m.credentialFields(form.schema), name) {
			m.setEncoding(m.tool.HTTP.Body+"."+name, e)
		}
	}
	if len(files) > 0 {
		return m.withFiles(form.schema, fields, files), nil
	}
	if !m.schemas.mayBe(form.schema, "object") {
		return form.schema.with(tree{"type": "object", "allOf": []any{form.schema}}), nil
	}
	return form.schema, nil
}

// fieldEncoding follows OpenAPI: a field has a style if its encoding states any part of one, and else a media type.
func (m *mapping) fieldEncoding(stated serialization, schema located, isMultipart bool) spec.Encoding {
	contentType, _, _ := strings.Cut(stated.ContentType, ",")
	switch contentType = cleanType(contentType); {
	case stated.Style != "" || stated.Explode != nil || stated.AllowReserved:
		stated.AllowReserved = stated.AllowReserved && !isMultipart
		return m.queryEncoding(stated, schema)
	case spec.IsJSON(contentType) && !strings.Contains(contentType, "*") && m.schemas.isComposite(schema):
		return spec.Encoding{ContentType: contentType}
	case isMultipart && !strings.Contains(contentType, "*") && !spec.IsJSON(contentType) && !m.schemas.isComposite(schema):
		return spec.Encoding{ContentType: contentType}
	case isMultipart:
		// The gateway writes objects there as JSON by default.
	case m.schemas.mayBe(schema, "object") && !m.schemas.mayBe(schema, "string"):
		return spec.Encoding{ContentType: spec.JSONContentType}
	case m.schemas.isComposite(m.schemas.items(schema)):
		return spec.Encoding{ContentType: spec.JSONContentType, Explode: new(true)}
	}
	return spec.Encoding{}
}

// fileFields returns the schemas of the arguments for those fields of a multipart form that hold files.
func (m *mapping) fileFields(form media) map[string]tree {
	files := map[string]tree{}
	for name, schema := range m.schemas.fields(form.schema) {
		var file tree
		types := m.fileTypes(form, name, schema)
		// OpenAPI 3.1 gives raw bytes no type.
		isRaw := len(types) > 0 && !spec.IsJSON(types[0]) && m.schemas.isUntyped(schema)
		switch {
		case m.schemas.isBinary(schema), isRaw:
			file = fileSchema(types, true)
		case m.schemas.isBinary(m.schemas.items(schema)):
			file = tree{"type": "array", "items": fileSchema(types, true)}
			for _, keyword := range []string{"minItems", "maxItems"} {
				file[keyword] = m.schemas.keyword(schema, keyword).value
			}
		default:
			continue
		}
		file["description"] = strings.TrimSpace(m.schemas.description(schema) + "\n" + fileDescription)
		files[name] = file
	}
	return files
}

func (m *mapping) fileTypes(form media, name string, schema located) []string {
	stated := cmp.Or(form.at.member("encoding").member(name).member("contentType").text(),
		m.schemas.keyword(schema, "contentMediaType").text(), m.schemas.keyword(m.schemas.items(schema), "contentMediaType").text())
	types := usableTypes(strings.Split(stated, ","))
	// Generators state this for any file, whose real type a server may still want.
	if slices.Equal(types, []string{"application/octet-stream"}) || len(strings.Join(types, ", ")) > maxArgument {
		return nil
	}
	return types
}

const fileDescription = "A file. Give its content as either text or base64."

// fileSchema is the schema of a value of the style file.
func fileSchema(types []string, named bool) tree {
	properties := tree{"text": tree{"type": "string"}, "base64": tree{"type": "string", "contentEncoding": "base64"}}
	schema := tree{
		"type": "object", "description": fileDescription, "properties": properties, "additionalProperties": false,
		"oneOf": []any{tree{"required": []any{"text"}}, tree{"required": []any{"base64"}}},
	}
	if named {
		properties["filename"] = tree{"type": "string", "pattern": `^[^/\\"\x00-\x1f]+$`}
	}
	isRange := func(mediaType string) bool { return strings.Contains(mediaType, "*") }
	switch {
	case len(types) == 0 || slices.Contains(types, "*/*"):
		properties["contentType"] = tree{"type": "string", "pattern": `^[\w.+-]+/[\w.+-]+$`, "examples": []any{"text/plain"}}
	case slices.ContainsFunc(types, isRange):
		patterns := make([]string, len(types))
		for i, mediaType := range types {
			patterns[i] = strings.ReplaceAll(regexp.QuoteMeta(spec.MediaType(mediaType)), `\*`, `[\w.+-]+`)
		}
		properties["contentType"] = tree{"type": "string", "pattern": "^(" + strings.Join(patterns, "|") + ")$"}
		schema["required"] = []any{"contentType"}
	case len(types) > 1:
		var values []any
		for _, mediaType := range types {
			values = append(values, mediaType)
		}
		properties["contentType"] = tree{"enum": values, "default": types[0]}
	}
	return schema
}

// withFiles returns a form's schema as one object, in which the fields that hold files take them as the gateway does.
func (m *mapping) withFiles(schema located, fields map[string]located, files map[string]tree) located {
	properties, required := tree{}, []any{}
	for name, field := range fields {
		if properties[name] = field; files[name] != nil {
			properties[name] = files[name]
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(m.schemas.required(schema)))) {
		required = append(required, name)
	}
	return schema.with(tree{
		"type": "object", "properties": properties, "required": required, "description": m.schemas.keyword(schema, "description").value,
		"additionalProperties": m.schemas.keyword(schema, "additionalProperties"),
	})
}
