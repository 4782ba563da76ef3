package redact

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

func marker(name string) string { return "[REDACTED:" + name + "]" }

// FindMarker returns a marker of these redactions, or of a credential, that a decoded JSON value holds, or nothing.
// It looks in keys and strings, behind JSON and URL escapes, and in strings that are base64.
func FindMarker(rules []spec.Redaction, value any) string {
	markers := []string{marker(secretName)}
	for _, rule := range rules {
		if !rule.Unenforced {
			markers = append(markers, marker(rule.Name))
		}
	}
	return findInValue(markers, value)
}

func findInValue(markers []string, value any) string {
	var parts []any
	switch value := value.(type) {
	case string:
		return findInText(markers, value, maxLayers)
	case []any:
		parts = value
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, key, value[key])
		}
	}
	for _, part := range parts {
		if found := findInValue(markers, part); found != "" {
			return found
		}
	}
	return ""
}

var urlAlphabet = strings.NewReplacer("-", "+", "_", "/")

func findInText(markers []string, text string, layers int) string {
	if i := slices.IndexFunc(markers, func(marker string) bool { return strings.Contains(text, marker) }); i >= 0 {
		return markers[i]
	}
	if layers == 0 {
		return ""
	}
	if decoded, err := base64.RawStdEncoding.DecodeString(urlAlphabet.Replace(strings.TrimRight(text, "=\r\n"))); err == nil {
		return findInText(markers, string(decoded), layers-1)
	}
	if plain := unescape(text); len(plain) < len(text) {
		return findInText(markers, plain, layers-1)
	}
	return ""
}
