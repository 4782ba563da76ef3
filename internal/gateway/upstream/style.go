package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

var errNotPlain = errors.New("may hold only text, numbers and booleans where it goes in the request")

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// plainText returns the text of a string, a number or a boolean.
func plainText(value any) (text string, plain bool) {
	switch value.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(value), true
	}
	return "", false
}

// isFlat reports whether a value is plain, or a list of plain values.
func isFlat(value any) bool {
	notPlain := func(value any) bool { _, plain := plainText(value); return !plain }
	if list, isList := value.([]any); isList {
		return !slices.ContainsFunc(list, notPlain)
	}
	return !notPlain(value)
}

func jsonText(value any) string {
	text, _ := mcpwire.Encode(value) // It was decoded from JSON.
	return string(text)
}

func delimiterOf(style spec.Style) string {
	switch style {
	case spec.StyleSpaceDelimited:
		return " "
	case spec.StylePipeDelimited:
		return "|"
	case spec.StyleTabDelimited:
		return "\t"
	default:
		return ","
	}
}

// escapeDelimiter escapes those that a URL cannot hold.
func escapeDelimiter(delimiter string) string {
	if strings.ContainsAny(delimiter, " |\t") {
		return url.PathEscape(delimiter)
	}
	return delimiter
}

// split returns a plain value's text, a list's items, or an object's names and values by turns. Servers decode before
// they split, so an item that holds a delimiter would arrive as two, and is refused.
func split(value any, delimiters string) ([]string, error) {
	if text, plain := plainText(value); plain {
		return []string{text}, nil
	}
	list, _ := value.([]any)
	object, _ := value.(map[string]any)
	for _, name := range sortedKeys(object) {
		if object[name] != nil {
			list = append(list, name, object[name])
		}
	}
	items := make([]string, len(list))
	for i, item := range list {
		var plain bool
		if items[i], plain = plainText(item); !plain {
			return nil, errNotPlain
		}
		if at := strings.IndexAny(items[i], delimiters); at >= 0 {
			return nil, fmt.Errorf("is sent with %q between its parts, so none of them may hold that", items[i][at:at+1])
		}
	}
	return items, nil
}

// expansion is a value as a path or a header holds it.
type expansion struct {
	prefix, separator string
	items             []string
	// paired says that the items are names and values by turns, with = between each two.
	paired bool
}

// expand writes a value in the style simple, label or matrix, as RFC 6570 does.
func expand(name string, value any, e spec.Encoding) (x expansion, err error) {
	if value != nil && spec.IsJSON(e.ContentType) {
		value = jsonText(value)
	}
	_, isObject := value.(map[string]any)
	if isObject && e.Style == "" {
		return x, errNotPlain
	}
	x.separator, x.paired = delimiterOf(e.Style), isObject && e.Explodes()
	switch {
	case e.Style == spec.StyleLabel:
		x.prefix = "."
	case e.Style == spec.StyleMatrix && x.paired:
		x.prefix = ";"
	case e.Style == spec.StyleMatrix:
		x.prefix = ";" + escapeSegment(name) + "="
	}
	if x.prefix != "" && e.Explodes() {
		x.separator = x.prefix
	}
	delimiters := x.separator[:1]
	switch {
	case e.Style == "":
		// With no style, a header's list is one that the server may split further.
		delimiters = ""
	case x.paired:
		delimiters += "="
	}
	x.items, err = split(value, delimiters)
	return x, err
}

func (x expansion) join(separator string, escape func(string) string) string {
	var out strings.Builder
	for i, item := range x.items {
		switch {
		case i == 0:
			out.WriteString(x.prefix)
		case x.paired && i%2 == 1:
			out.WriteString("=")
		default:
			out.WriteString(separator)
		}
		out.WriteString(escape(item))
	}
	return out.String()
}

func (x expansion) inPath() string { return x.join(escapeDelimiter(x.separator), escapeSegment) }

func (x expansion) inHeader() string {
	return x.join(x.separator, func(text string) string { return text })
}

func escapeSegment(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
