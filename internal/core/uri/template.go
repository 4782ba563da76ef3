// Package uri reads the URIs of MCP resources by RFC 6570 templates, so that all spellings of one URI give the same values.
package uri

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// MaxBytes bounds a URI.
const MaxBytes = 8 << 10

// Values are the decoded values of a template's variables.
type Values map[string]string

// Template is a URI template. The library checks and expands it. Matching, which the RFC leaves open, is done here,
// because the library accepts neither a raw "@" nor a query in another order, and lets a path run on into the query.
type Template struct {
	// literals has one more item than expressions: what comes before each, and then the end.
	literals    []string
	expressions []expression
	pattern     *regexp.Regexp
	// delimiters are the characters whose escaped form means something else than the raw one.
	delimiters string
}

// Variable is a variable of a Template.
type Variable struct {
	Name     string
	Required bool
	// Segments is set if it may span several segments of the path, and InQuery if it comes after the path.
	Segments, InQuery bool
}

// expression is one pair of braces.
type expression struct {
	operator  string
	variables []Variable
	expander  *uritemplate.Template
}

// isNamed reports whether it expands to name=value pairs.
func (e expression) isNamed() bool {
	return e.operator == "?" || e.operator == "&" || e.operator == ";"
}

var expressionPattern = regexp.MustCompile(`\{([+#./;?&]?)([^}]*)\}`)

// Parse reads a template.
func Parse(text string) (*Template, error) {
	parsed, err := uritemplate.New(text)
	if err != nil {
		return nil, fmt.Errorf("is not an RFC 6570 template: %w", err)
	}
	t := &Template{literals: expressionPattern.Split(text, -1), delimiters: pathDelimiters}
	if !schemePattern.MatchString(t.literals[0]) {
		return nil, errors.New("must begin with a scheme, as file:///notes does")
	}
	inQuery := false
	for i, match := range expressionPattern.FindAllStringSubmatch(text, -1) {
		if strings.Contains(match[2], ":") {
			return nil, fmt.Errorf("has %s, which cuts a value short, so that no URI could be read by it; remove the length", match[0])
		}
		inQuery = inQuery || strings.ContainsAny(t.literals[i]+match[1], "?#")
		t.expressions = append(t.expressions, newExpression(match[1], strings.Split(match[2], ","), inQuery))
	}
	if len(parsed.Varnames()) != len(t.Variables()) {
		return nil, errors.New("has a variable twice; give each a name of its own")
	}
	t.findDelimiters(text)
	if t.pattern, err = regexp.Compile(t.regexp()); err != nil {
		return nil, fmt.Errorf("is too complex: %w", err)
	}
	return t, nil
}

func newExpression(operator string, names []string, inQuery bool) expression {
	e := expression{operator: operator}
	specs := make([]string, len(names))
	for i, name := range names {
		name, exploded := strings.CutSuffix(name, "*")
		required := operator == "" || operator == "+"
		// Servers that list {path*} mean what the RFC writes as {+path}.
		segments := len(names) == 1 && (operator == "+" || (exploded && (operator == "" || operator == "/")))
		e.variables = append(e.variables, Variable{Name: name, Required: required, Segments: segments, InQuery: inQuery})
		if specs[i] = name; segments {
			operator, specs[i] = "/", name+"*"
		}
	}
	// Reserved expansion would let a value add a query or a fragment.
	e.expander = uritemplate.MustNew("{" + strings.Trim(operator, "+") + strings.Join(specs, ",") + "}")
	return e
}

func (t *Template) findDelimiters(text string) {
	// A value could otherwise pass for a literal that follows it.
	for _, c := range strings.Join(t.literals[1:], "") {
		if strings.ContainsRune(reserved, c) {
			t.delimiters += string(c)
		}
	}
	if strings.Contains(text, ",") {
		t.delimiters += ","
	}
	if strings.ContainsAny(text, "?;&") {
		t.delimiters += "&=+"
	}
	if isWeb(text) {
		t.delimiters += ":@[]"
	}
}

// regexp has a group for each variable, except that a named expression has one for all of its pairs.
func (t *Template) regexp() string {
	var out strings.Builder
	out.WriteString(`(?s)^`)
	for i, e := range t.expressions {
		out.WriteString(regexp.QuoteMeta(normalize(t.literals[i], t.delimiters, i == 0)))
		// In {name}{.ext}, the name must leave the extension alone.
		lazy := i+1 < len(t.expressions) && t.literals[i+1] == ""
		out.WriteString(e.regexp(lazy))
	}
	return out.String() + regexp.QuoteMeta(normalize(t.literals[len(t.expressions)], t.delimiters, len(t.expressions) == 0)) + "$"
}

func (e expression) regexp(lazy bool) string {
	switch e.operator {
	case "?", "&":
		return `(?:` + regexp.QuoteMeta(e.operator) + `([^#]*))?`
	case ";":
		return `(?:;([^/?#]*))?`
	}
	var parts []string
	for i, variable := range e.variables {
		value := `[^/?#]+`
		switch {
		case variable.InQuery:
			value = `[^&#]+`
		case variable.Segments:
			value = `[^?#]+`
		case e.operator == ".":
			value = `[^/?#.]+`
		}
		if lazy || len(e.variables) > 1 {
			value += "?"
		}
		before := strings.Trim(e.operator, "+")
		if i > 0 && before != "/" && before != "." {
			before = ","
		}
		part := regexp.QuoteMeta(before) + "(" + value + ")"
		if !variable.Required {
			part = "(?:" + part + ")?"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "")
}

// Variables returns the template's variables, in order.
func (t *Template) Variables() (variables []Variable) {
	for _, e := range t.expressions {
		variables = append(variables, e.variables...)
	}
	return variables
}

// Shape is the same for templates that differ only in names that their URIs do not show.
func (t *Template) Shape() string {
	shape := t.pattern.String()
	for _, e := range t.expressions {
		if e.isNamed() {
			shape += e.expander.Raw()
		}
	}
	return shape
}

// Literal returns the parts of the template that are not variables.
func (t *Template) Literal() string { return strings.Join(t.literals, "") }

// Match returns the values that a URI gives to the variables, if it fits the template.
func (t *Template) Match(uri string) (Values, bool) {
	if len(uri) > MaxBytes {
		return nil, false
	}
	groups := t.pattern.FindStringSubmatch(normalize(uri, t.delimiters, true))
	if groups == nil {
		// A server may decode a literal before it compares it.
		groups = t.pattern.FindStringSubmatch(normalize(uri, pathDelimiters, true))
	}
	if groups == nil {
		return nil, false
	}
	values := Values{}
	for _, e := range t.expressions {
		if e.isNamed() {
			if groups = groups[1:]; !t.readPairs(groups[0], e.operator == ";", values) {
				return nil, false
			}
			continue
		}
		for _, variable := range e.variables {
			if groups = groups[1:]; groups[0] != "" {
				values[variable.Name] = Decode(groups[0])
			}
		}
	}
	return values, true
}

// readPairs accepts name=value pairs in any order, but no unknown name, and none twice.
func (t *Template) readPairs(pairs string, inPath bool, values Values) bool {
	separator := '&'
	if inPath {
		separator = ';'
	}
	for pair := range strings.FieldsFuncSeq(pairs, func(c rune) bool { return c == separator }) {
		name, value, _ := strings.Cut(pair, "=")
		_, twice := values[name]
		if twice || !slices.ContainsFunc(t.expressions, func(e expression) bool {
			return e.isNamed() && slices.ContainsFunc(e.variables, func(v Variable) bool { return v.Name == name && v.InQuery != inPath })
		}) {
			return false
		}
		values[name] = Decode(value)
	}
	return true
}

// Expand returns the one spelling of the URI that has these values.
func (t *Template) Expand(values Values) string {
	var out strings.Builder
	for i, e := range t.expressions {
		expanded := e.expand(values)
		// In {?a}{&b}, the query must begin even if a is not given.
		if rest, continues := strings.CutPrefix(expanded, "&"); continues && !strings.Contains(out.String()+t.literals[i], "?") {
			expanded = "?" + rest
		}
		out.WriteString(t.literals[i] + expanded)
	}
	return out.String() + t.literals[len(t.expressions)]
}

func (e expression) expand(values Values) string {
	given := uritemplate.Values{}
	for _, variable := range e.variables {
		if value, ok := values[variable.Name]; ok && variable.Segments {
			given.Set(variable.Name, uritemplate.List(strings.Split(bytesAsRunes(value), "/")...))
		} else if ok {
			given.Set(variable.Name, uritemplate.String(bytesAsRunes(value)))
		}
	}
	expanded, _ := e.expander.Expand(given) // It fails only for invalid UTF-8.
	if e.variables[0].Segments && e.operator != "/" {
		return strings.TrimPrefix(expanded, "/")
	}
	return expanded
}

// bytesAsRunes makes the library escape the bytes of UTF-8. It would otherwise escape code points, as %E9 for "é".
func bytesAsRunes(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// Respell returns the spelling of a URI that its server gets: the agent's, if no server could take that for other values,
// or else the canonical one. Some servers decode nothing, and know a resource only as they listed it.
func (t *Template) Respell(canonical, written string) string {
	written = decodeIf(written, isUnreserved)
	values := normalize(canonical, t.delimiters, false) == normalize(written, t.delimiters, false)
	// A server that compares literals as they are written would look for another template.
	literals := !slices.ContainsFunc(t.literals, func(literal string) bool { return !strings.Contains(written, literal) })
	if values && literals && isEscaped(written) {
		return written
	}
	return canonical
}
