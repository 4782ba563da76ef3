package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

// outputFormat is the value of -o. Empty means text for a person.
type outputFormat string

func (f *outputFormat) String() string { return string(*f) }
func (*outputFormat) Type() string     { return "format" }

func (f *outputFormat) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = outputFormat(value)
	return nil
}

// print writes object in the format of -o, or else as the text that describe makes.
func (c *cluster) print(object any, describe func(*page)) error {
	if c.output == "" {
		return c.show(c.out, describe)
	}
	text, err := exactJSON(object)
	if err == nil && c.output == "yaml" {
		text, err = exactYAML(text)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(c.out, text)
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
	var text strings.Builder
	for _, r := range encoded.String() {
		if r == '\n' || visible(string(r)) == string(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String(), nil
}

// exactYAML converts token by token, since the usual way through float64 rounds numbers.
func exactYAML(document string) (string, error) {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	root, err := yamlNode(decoder)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		return "", err
	}
	// Whatever this escapes is between double quotes, where YAML reads Go's escapes.
	lines := strings.Split(text.String(), "\n")
	for i, line := range lines {
		lines[i] = visible(line)
	}
	return strings.Join(lines, "\n"), nil
}

func yamlNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := token.(type) {
	case json.Delim:
		node.Kind = map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[value]
		for decoder.More() {
			child, err := yamlNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = decoder.Token()
	case json.Number:
		node.Value = value.String()
	case string:
		if visible(value) != value {
			node.Value, node.Style = value, yaml.DoubleQuotedStyle
			break
		}
		err = node.Encode(value)
	default:
		err = node.Encode(value)
	}
	return node, err
}
