package uri

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	reserved = ":/?#[]@!$&'()*+,;="
	// pathDelimiters are never the same raw and escaped.
	pathDelimiters = "/?#;%"
)

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)
	// The case of a host does not count in these schemes.
	webPattern    = regexp.MustCompile(`^(?i:https?|wss?|ftp)://[^/?#]*`)
	escapePattern = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

func isWeb(uri string) bool { return webPattern.MatchString(uri) }

func isUnreserved(c byte) bool {
	return c < utf8.RuneSelf && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) || strings.IndexByte("-._~", c) >= 0)
}

// isEscaped reports whether a URI has escaped all that it must.
func isEscaped(uri string) bool {
	return !strings.ContainsFunc(escapePattern.ReplaceAllString(uri, ""), func(c rune) bool {
		return c >= utf8.RuneSelf || (!isUnreserved(byte(c)) && !strings.ContainsRune(reserved, c))
	})
}

// decodeIf decodes the escapes of some bytes. A "%" that begins no escape stays as it is.
func decodeIf(text string, decodes func(byte) bool) string {
	return escapePattern.ReplaceAllStringFunc(text, func(escape string) string {
		c, _ := strconv.ParseUint(escape[1:], 16, 8) // The pattern allows only two hexadecimal digits.
		if decodes(byte(c)) {
			return string([]byte{byte(c)})
		}
		return escape
	})
}

// Decode decodes every escape, once.
func Decode(text string) string { return decodeIf(text, func(byte) bool { return true }) }

// normalize decodes all but some delimiters, and writes in one case the parts whose case does not count.
// isStart says that the text is the start of a URI.
func normalize(text, delimiters string, isStart bool) string {
	text = decodeIf(text, func(c byte) bool { return strings.IndexByte(delimiters, c) < 0 })
	if isStart {
		start := max(len(schemePattern.FindString(text)), len(webPattern.FindString(text)))
		text = strings.ToLower(text[:start]) + text[start:]
	}
	return escapePattern.ReplaceAllStringFunc(text, strings.ToUpper)
}

// Key is the same for all that a server might take for spellings of one URI.
func Key(uri string) string { return normalize(uri, "", true) }

// HasScheme reports whether a text begins as a URI does.
func HasScheme(text string) bool { return schemePattern.MatchString(text) }

// Check says why a server might take these values for another resource than rules do. mayHoldSlashes says that a
// variable's author has chosen where it may have a "/".
func (t *Template) Check(values Values, mayHoldSlashes func(name string) bool) error {
	for _, variable := range t.Variables() {
		value, given := values[variable.Name]
		if !given {
			continue
		}
		if fault := variable.fault(value, mayHoldSlashes(variable.Name)); fault != "" {
			return fmt.Errorf("%s may not %s", variable.Name, fault)
		}
	}
	// A value and a literal can make together what neither is alone.
	placeholders := Values{}
	for name := range values {
		placeholders[name] = "x"
	}
	if oddSegments(t.Expand(values)) > oddSegments(t.Expand(placeholders)) {
		return errors.New(`its path may not have a segment that is empty, "." or ".."`)
	}
	return nil
}

func (v Variable) fault(value string, mayHoldSlashes bool) string {
	switch {
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return "hold control characters, or bytes that are not UTF-8"
	case escapePattern.MatchString(value):
		return "be escaped twice"
	case !v.InQuery && strings.Contains(value, `\`):
		return "hold a backslash"
	case dotSegments(strings.ReplaceAll(value, `\`, "/")) > 0:
		return `have a segment "." or ".."`
	case v.InQuery || mayHoldSlashes:
	case !v.Segments && strings.Contains(value, "/"):
		return `hold a "/", unless its schema has a pattern or an enum that allows one`
	case strings.HasSuffix(value, "/"):
		return `end with a "/", unless its schema has a pattern or an enum that allows that`
	}
	return ""
}

// dotSegments also counts those that some servers find by dropping spaces or parameters.
func dotSegments(path string) (count int) {
	for segment := range strings.SplitSeq(path, "/") {
		name, _, _ := strings.Cut(segment, ";")
		if name = strings.TrimSpace(name); name == "." || name == ".." {
			count++
		}
	}
	return count
}

// A scheme may be followed by up to three slashes, even that of a URI inside another.
var schemeSlashes = regexp.MustCompile(`:///?`)

func oddSegments(uri string) int {
	path, _, _ := strings.Cut(uri, "?")
	path = schemeSlashes.ReplaceAllString(Decode(path), "/")
	return dotSegments(path) + strings.Count(path, "//")
}
