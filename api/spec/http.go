package spec

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// HTTPOperation maps arguments to an HTTP request. Arguments that path, query, headers
// and cookies do not use go in the body, or for GET, HEAD and DELETE in the query.
type HTTPOperation struct {
	// method is the request's method.
	// +kubebuilder:validation:Enum=GET;HEAD;POST;PUT;PATCH;DELETE
	Method string `json:"method"`

	// path is appended to connection.url. {name} stands for that argument,
	// escaped so that it stays within its segment.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path"`

	// slashes lists the arguments of path that may hold / or \, which are sent escaped. By default no argument may,
	// because a server that decodes them before routing would run another operation.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Slashes []string `json:"slashes,omitempty"`

	// query lists arguments to send in the query string. By default an object goes as name[field]=value.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Query []string `json:"query,omitempty"`

	// headers map header names to the arguments to send in them.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Headers map[string]string `json:"headers,omitempty"`

	// cookies map cookie names to the arguments to send in them.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Cookies map[string]string `json:"cookies,omitempty"`

	// fixed holds arguments that go with every call, such as an API's version. The agent can neither see nor give them.
	// They are placed in the request like any other argument.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Fixed json.RawMessage `json:"fixed,omitempty"`

	// joined lists arguments whose lists go in the query or a form as one value,
	// with commas between the items. Other lists repeat the name.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	Joined []string `json:"joined,omitempty"`

	// encoding says how arguments are written, where that is not the default. Each key is the name of an argument, or
	// BODY.FIELD for a field of the form that body names.
	// +kubebuilder:validation:MaxProperties=256
	// +optional
	Encoding map[string]Encoding `json:"encoding,omitempty"`

	// body names the argument that is the whole body. If omitted, the body is an object of the arguments that have no
	// other place.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Body string `json:"body,omitempty"`

	// contentType is the body's media type. JSON and YAML types, application/x-www-form-urlencoded and
	// multipart/form-data take any arguments. For another type, body names a string or a file. Defaults to application/json.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ContentType string `json:"contentType,omitempty"`

	// accept is the Accept header. Defaults to JSON, or else plain text.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Accept string `json:"accept,omitempty"`

	// responseHeaders lists the headers of an answer that the agent gets, besides Location and Link.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=256
	// +optional
	ResponseHeaders []string `json:"responseHeaders,omitempty"`
}

// Encoding says how one value is written. Its fields mean what they do in OpenAPI.
type Encoding struct {
	// name is what the service calls an argument that query lists, or one of the style matrix. Defaults to the argument's name.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Name string `json:"name,omitempty"`

	// style is how a list or an object is written. If omitted, a list in a query or form repeats its name, and an object
	// is a deepObject. The style file takes an object with text or base64, and optionally filename and contentType.
	// +optional
	Style Style `json:"style,omitempty"`

	// explode writes each item or field as a value of its own. Defaults to true for the style form, and else to false.
	// +optional
	Explode *bool `json:"explode,omitempty"`

	// allowReserved leaves characters such as / and : unescaped in a query or form.
	// +optional
	AllowReserved bool `json:"allowReserved,omitempty"`

	// contentType is the value's media type. With a JSON type, the value is written as JSON. For a file, it lists the
	// types that the file may have, such as "image/png, image/*".
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ContentType string `json:"contentType,omitempty"`
}

// Style is a way to write a value.
// +kubebuilder:validation:Enum=simple;label;matrix;form;spaceDelimited;pipeDelimited;tabDelimited;deepObject;file
type Style string

// The values of Encoding.Style. Those but tabDelimited and file are OpenAPI's.
const (
	StyleSimple         Style = "simple"
	StyleLabel          Style = "label"
	StyleMatrix         Style = "matrix"
	StyleForm           Style = "form"
	StyleSpaceDelimited Style = "spaceDelimited"
	StylePipeDelimited  Style = "pipeDelimited"
	StyleTabDelimited   Style = "tabDelimited"
	StyleDeepObject     Style = "deepObject"
	StyleFile           Style = "file"
)

// Explodes returns explode, or its default.
func (e Encoding) Explodes() bool {
	if e.Explode != nil {
		return *e.Explode
	}
	return e.Style == StyleForm
}

// The media types of bodies that are made of fields.
const (
	JSONContentType      = "application/json"
	FormContentType      = "application/x-www-form-urlencoded"
	MultipartContentType = "multipart/form-data"
)

// MediaType returns a Content-Type in lower case, without its parameters.
func MediaType(contentType string) string {
	bare, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(bare))
}

// IsJSON reports whether a Content-Type is JSON, as application/merge-patch+json is.
func IsJSON(contentType string) bool {
	bare := MediaType(contentType)
	return strings.HasSuffix(bare, "/json") || strings.HasSuffix(bare, "+json")
}

// IsYAML reports whether a Content-Type is YAML, of which JSON is a subset.
func IsYAML(contentType string) bool { return strings.HasSuffix(MediaType(contentType), "yaml") }

// IsForm reports whether a Content-Type is a form, URL-encoded or multipart.
func IsForm(contentType string) bool {
	bare := MediaType(contentType)
	return bare == FormContentType || bare == MultipartContentType
}

// HasBody reports whether the request has one. A GET or a DELETE does only if body names it.
//
//nolint:usestdlibvars // The core may not import net/http.
func (o HTTPOperation) HasBody() bool {
	return o.Method != "HEAD" && (o.Method != "GET" && o.Method != "DELETE" || o.Body != "")
}

// NameOf returns what the service calls an argument.
func (o HTTPOperation) NameOf(argument string) string {
	return cmp.Or(o.Encoding[argument].Name, argument)
}

// QueryNames returns what the service calls the arguments that query lists.
func (o HTTPOperation) QueryNames() []string {
	names := make([]string, len(o.Query))
	for i, argument := range o.Query {
		names[i] = o.NameOf(argument)
	}
	return names
}

// FixedArguments returns the members of fixed. One that is null counts as absent, as it does to kubectl apply.
func (o HTTPOperation) FixedArguments() map[string]json.RawMessage {
	var fixed map[string]json.RawMessage
	_ = json.Unmarshal(o.Fixed, &fixed) // Admission refuses anything but an object.
	for name, value := range fixed {
		if string(value) == "null" {
			delete(fixed, name)
		}
	}
	return fixed
}

// AnswerHeaders returns the names of all the headers of an answer that the agent gets.
func (o HTTPOperation) AnswerHeaders() []string {
	return slices.Concat([]string{"Location", "Link"}, o.ResponseHeaders)
}
