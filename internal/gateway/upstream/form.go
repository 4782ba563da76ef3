package upstream

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

// form gathers the fields of a query, a form body or cookies, so that no two of them can be read as one.
type form struct {
	fields []field
	size   int
	// owners maps the names in use to the argument or field that each belongs to.
	owners map[string]string
}

// maxFormBytes bounds a query or form, which repeats a name for each value under it.
const maxFormBytes = 16 << 20

// field is one name, and its items with a delimiter between them.
type field struct {
	name      string
	items     []string
	delimiter string
	encoding  spec.Encoding
	// filename is set for a file, whose content is the one item.
	filename string
}

// newForm keeps some names for the arguments that have them, whether or not those are given.
func newForm(names ...string) *form {
	f := &form{owners: map[string]string{}}
	for _, name := range names {
		f.owners[name] = name
	}
	return f
}

// addAll adds values in order of name.
func (f *form) addAll(values map[string]any, encoding func(name string) spec.Encoding) error {
	for name := range values {
		f.owners[name] = name
	}
	for _, name := range sortedKeys(values) {
		if name == methodField {
			return errors.New(`the argument "_method" would change the request's method on many servers`)
		}
		root, _, nested := strings.Cut(name, "[")
		if _, given := values[root]; nested && given {
			return fmt.Errorf("the argument %.64q would be read as part of %.64q", name, root)
		}
		if err := f.addValue(name, values[name], encoding(name)); err != nil {
			return fmt.Errorf("the argument %.64q %w", name, err)
		}
	}
	return nil
}

const methodField = "_method"

func (f *form) addValue(name string, value any, e spec.Encoding) error {
	list, isList := value.([]any)
	object, isObject := value.(map[string]any)
	switch {
	case value == nil:
		return nil
	case isList && (e.Style == spec.StyleFile || spec.IsJSON(e.ContentType) && e.Explodes()):
		return each(list, func(item any) error { return f.addWhole(name, item, e) })
	case e.Style == spec.StyleFile, spec.IsJSON(e.ContentType):
		return f.addWhole(name, value, e)
	case e.Style == spec.StyleDeepObject, e.Style == "" && !isFlat(value):
		return f.addNested(name, value, e)
	case isObject && e.Explodes():
		return f.addFields(name, object, e)
	case isList && (e.Style == "" || e.Explodes()):
		return each(list, func(item any) error { return f.addText(name, item, e) })
	}
	delimiter := delimiterOf(e.Style)
	items, err := split(value, delimiter)
	if err != nil || len(items) == 0 {
		return err
	}
	return f.add(field{name: name, items: items, delimiter: delimiter, encoding: e})
}

func each(list []any, add func(item any) error) error {
	for _, item := range list {
		if err := add(item); err != nil {
			return err
		}
	}
	return nil
}

// addWhole adds a file, or a value as JSON.
func (f *form) addWhole(name string, value any, e spec.Encoding) error {
	if e.Style != spec.StyleFile {
		return f.add(field{name: name, items: []string{jsonText(value)}, encoding: e})
	}
	file, err := readFile(value, e.ContentType)
	if err != nil {
		return err
	}
	if e.ContentType = file.contentType; file.name == "" {
		file.name = name
	}
	return f.add(field{name: name, items: []string{file.content}, encoding: e, filename: file.name})
}

func (f *form) addText(name string, value any, e spec.Encoding) error {
	text, plain := plainText(value)
	if !plain {
		return errNotPlain
	}
	return f.add(field{name: name, items: []string{text}, encoding: e})
}

// addFields adds an object's fields under their own names. None may pass for another argument, which policy has checked.
func (f *form) addFields(owner string, object map[string]any, e spec.Encoding) error {
	for _, name := range sortedKeys(object) {
		root, _, _ := strings.Cut(name, "[")
		for _, used := range []string{name, root} {
			if other, taken := f.owners[used]; (taken && other != owner) || used == methodField || used == "" {
				return fmt.Errorf("has the field %.64q, which would be read as something else in the request", name)
			}
			f.owners[used] = owner
		}
		if err := f.addValue(name, object[name], spec.Encoding{AllowReserved: e.AllowReserved}); err != nil {
			return err
		}
	}
	return nil
}

// addNested writes name[field]=value, and name[0]=item.
func (f *form) addNested(name string, value any, e spec.Encoding) error {
	if err := f.addSize(len(name)); err != nil {
		return err
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, key := range sortedKeys(value) {
			if key == "" || strings.ContainsAny(key, "[]") {
				return errors.New("has a field whose name is empty or holds a bracket, which a query or form cannot carry")
			}
			if err := f.addNested(name+"["+key+"]", value[key], e); err != nil {
				return err
			}
		}
	case []any:
		for i, item := range value {
			if err := f.addNested(fmt.Sprintf("%s[%d]", name, i), item, e); err != nil {
				return err
			}
		}
	default:
		return f.addText(name, value, e)
	}
	return nil
}

func (f *form) add(added field) error {
	f.fields = append(f.fields, added)
	size := len(added.name)
	for _, item := range added.items {
		size += len(item)
	}
	return f.addSize(size)
}

func (f *form) addSize(bytes int) error {
	f.size += bytes
	if f.size > maxFormBytes {
		return errors.New("takes the query or form past the limit of 16 MiB")
	}
	return nil
}

// unreserve undoes the escapes of reserved characters, apart from those that would change how a query is split.
var unreserve = strings.NewReplacer(
	"%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$", "%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",")

// urlEncoded returns the fields as a query or a form body.
func (f *form) urlEncoded() string {
	return f.join("&", func(text string, e spec.Encoding) string {
		if e.AllowReserved {
			return unreserve.Replace(url.QueryEscape(text))
		}
		return url.QueryEscape(text)
	})
}

// cookies returns the fields as a Cookie header. Many servers decode no cookie, so only what a cookie cannot hold is escaped.
func (f *form) cookies() string {
	return f.join("; ", func(text string, _ spec.Encoding) string {
		var escaped strings.Builder
		for _, c := range []byte(text) {
			if c <= ' ' || c > '~' || slices.Contains([]byte(`",;\%`), c) {
				fmt.Fprintf(&escaped, "%%%02X", c)
			} else {
				escaped.WriteByte(c)
			}
		}
		return escaped.String()
	})
}

func (f *form) join(separator string, escape func(string, spec.Encoding) string) string {
	var out strings.Builder
	for i, field := range f.fields {
		if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(url.QueryEscape(field.name) + "=")
		for j, item := range field.items {
			if j > 0 {
				out.WriteString(escapeDelimiter(field.delimiter))
			}
			out.WriteString(escape(item, field.encoding))
		}
	}
	return out.String()
}
