package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"

	"github.com/writ-dev/writ/internal/cli/manifest"
)

// formatFlag is the flag -o. An empty value means text for a person.
type formatFlag struct {
	value   *string
	allowed []string
}

func (f formatFlag) String() string { return *f.value }
func (formatFlag) Type() string     { return "format" }

func (f formatFlag) Set(value string) error {
	if !slices.Contains(f.allowed, value) {
		return errors.New("use one of " + strings.Join(f.allowed, ", "))
	}
	*f.value = value
	return nil
}

// print writes object in the format of -o, or else as the text that describe makes.
func (c *cluster) print(object any, describe func(*page)) error {
	if c.output == "" {
		return c.show(c.out, describe)
	}
	return c.printAs(c.output, object)
}

// printCheck is print for the result of a check. If the check did not pass, the command fails.
func (c *cluster) printCheck(result any, passed bool, describe func(*page)) error {
	if err := c.print(result, describe); err != nil || passed {
		return err
	}
	return errReported
}

// printAs writes object as json or yaml.
func (e env) printAs(format string, object any) error {
	text, err := exactJSON(object)
	if err == nil && format == "yaml" {
		text, err = exactYAML(text)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(e.out, text)
	return err
}

// exactJSON escapes what a terminal would act on or hide, which changes no value.
func exactJSON(object any) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(object); err != nil {
		return "", err
	}
	return escapeJSON(encoded.String()), nil
}

func escapeJSON(encoded string) string {
	var text strings.Builder
	for _, r := range encoded {
		if r == '\n' || (r >= ' ' && r <= '~') || visible(string(r)) == string(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// exactYAML converts JSON to YAML. The usual conversion goes through float64, which rounds numbers.
func exactYAML(document string) (string, error) {
	root, err := manifest.Node([]byte(document))
	if err != nil {
		return "", err
	}
	if err := useDefaultStyle(root); err != nil {
		return "", err
	}
	text, err := manifest.Format(root)
	// Any character that this escapes is between double quotes, where YAML reads Go's escapes.
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = visible(line)
	}
	return strings.Join(lines, "\n"), err
}

// useDefaultStyle lets the encoder choose each node's style, except that strings with hidden characters stay quoted.
func useDefaultStyle(node *yaml.Node) error {
	switch {
	case node.Style != yaml.DoubleQuotedStyle:
		node.Style = 0
	case visible(node.Value) == node.Value:
		return node.Encode(node.Value)
	}
	for _, child := range node.Content {
		if err := useDefaultStyle(child); err != nil {
			return err
		}
	}
	return nil
}
