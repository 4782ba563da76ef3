package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/writ-dev/writ/internal/core/canon"
)

// maxAliased bounds the values that aliases may add to one document.
const maxAliased = 1 << 20

// ReadTree returns a file's one document as canon.Decode would. It is for files
// that kubectl never reads: numbers stay exact, and "on" and "no" stay text.
func ReadTree(r io.Reader) (any, error) {
	text, err := ReadText(r)
	if err != nil {
		return nil, err
	}
	if utilyaml.IsJSONBuffer(text) {
		if _, err := splitJSON(text); err != nil {
			return nil, err
		}
		return canon.Decode(text)
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return nil, errors.New("is a web page or XML; name the YAML or JSON itself, which such a page usually links to")
	}
	var trees []any
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("is neither valid YAML nor valid JSON: %w", err)
		}
		tree, err := Tree(document.Content[0])
		if err != nil {
			return nil, err
		}
		if tree != nil {
			trees = append(trees, tree)
		}
	}
	if len(trees) != 1 {
		return nil, fmt.Errorf("holds %d documents; it must hold one", len(trees))
	}
	return trees[0], nil
}

// Tree returns the value of a YAML node as canon.Decode would.
func Tree(node *yaml.Node) (any, error) { return new(treeReader).read(node, 0, false) }

type treeReader struct{ aliased int }

func (t *treeReader) read(node *yaml.Node, depth int, inAlias bool) (any, error) {
	if inAlias {
		t.aliased++
	}
	switch {
	case t.aliased > maxAliased:
		return nil, fmt.Errorf("its aliases stand for more than %d values", maxAliased)
	case depth > canon.MaxDepth:
		return nil, fmt.Errorf("line %d: nested deeper than the limit of %d", node.Line, canon.MaxDepth)
	case node.Kind == yaml.AliasNode:
		return t.read(node.Alias, depth, true)
	case node.Kind == yaml.MappingNode:
		return t.mapping(node, depth, inAlias)
	case node.Kind == yaml.ScalarNode:
		return scalarValue(node)
	}
	list := make([]any, len(node.Content))
	for i, item := range node.Content {
		var err error
		if list[i], err = t.read(item, depth+1, inAlias); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (t *treeReader) mapping(node *yaml.Node, depth int, inAlias bool) (any, error) {
	object, own := map[string]any{}, map[string]any{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		value, err := t.read(pair[1], depth+1, inAlias)
		if err != nil {
			return nil, err
		}
		switch _, twice := own[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: a key must be plain text; put it in quotes", key.Line)
		case twice:
			return nil, fmt.Errorf("line %d: duplicate key %q; remove one", key.Line, key.Value)
		case key.Tag == "!!merge":
			merged, isList := value.([]any)
			if !isList {
				merged = []any{value}
			}
			for _, item := range slices.Backward(merged) {
				members, _ := item.(map[string]any)
				maps.Copy(object, members)
			}
		default:
			own[key.Value] = value
		}
	}
	if len(object) == 0 {
		return own, nil
	}
	maps.Copy(object, own)
	return object, nil
}

func scalarValue(node *yaml.Node) (any, error) {
	switch tag := node.ShortTag(); {
	case tag == "!!null", tag == "!!bool":
		var value any
		err := node.Decode(&value)
		return value, err
	case tag != "!!int" && tag != "!!float":
		return node.Value, nil
	case json.Valid([]byte(node.Value)):
		return canon.Decode([]byte(node.Value))
	}
	// Such as 0x1F or .5. JSON has no .inf, which stays text.
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	if number, err := json.Marshal(value); err == nil {
		return json.Number(number), nil
	}
	return node.Value, nil
}
