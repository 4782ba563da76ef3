package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	plainText = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_./ -]*[A-Za-z0-9_.])?$`)
	// Kubernetes reads YAML 1.1, in which these are not strings.
	reservedWord = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func isPlain(text string) bool { return plainText.MatchString(text) && !reservedWord.MatchString(text) }

// Scalar writes text so that it stays one string on one line, even in a comment.
func Scalar(text string) string {
	if isPlain(text) {
		return text
	}
	return strconv.Quote(text)
}

// Node turns JSON into YAML that kubectl reads as the same value. It keeps the order of keys, and numbers as written.
func Node(data []byte) (*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return readNode(decoder)
}

// Format writes one YAML document.
func Format(node *yaml.Node) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(node)
	return out.String(), err
}

func readNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch token := token.(type) {
	case json.Delim:
		return readCollection(decoder, token)
	case nil:
		node.Value = "null"
	case string:
		node.Value = token
		if !isPlain(token) {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

func readCollection(decoder *json.Decoder, opening json.Delim) (*yaml.Node, error) {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	if opening == '{' {
		node.Kind = yaml.MappingNode
	}
	for decoder.More() {
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		// JsonLogic is easier to read on one line.
		if n := len(node.Content); opening == '{' && n%2 == 1 && child.Kind != yaml.ScalarNode {
			if key := node.Content[n-1].Value; key == "if" || key == "when" {
				child.Style = yaml.FlowStyle
			}
		}
		node.Content = append(node.Content, child)
	}
	_, err := decoder.Token()
	return node, err
}
