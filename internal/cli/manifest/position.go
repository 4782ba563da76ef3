package manifest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Position is a place in a file's text. Both parts count from 1, and Column counts characters.
type Position struct{ Line, Column int }

// cursor turns rising offsets in a text into positions.
type cursor struct {
	Position
	offset int
}

func (c *cursor) advance(text []byte, offset int) Position {
	for _, r := range string(text[c.offset:offset]) {
		if c.Column++; r == '\n' {
			c.Position = Position{c.Line + 1, 1}
		}
	}
	c.offset = offset
	return c.Position
}

// source is the text of one document, with the position in its file at which it starts.
type source struct {
	text  []byte
	start Position
	// root is parsed only when a position is needed. It is nil for JSON that is not also YAML.
	root func() *yaml.Node
}

func newSource(text []byte, start Position) *source {
	return &source{text: text, start: start, root: sync.OnceValue(func() *yaml.Node {
		var document yaml.Node
		if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
			return nil
		}
		return document.Content[0]
	})}
}

func (s *source) position(node *yaml.Node) Position {
	if node.Line == 1 {
		return Position{s.start.Line, s.start.Column + node.Column - 1}
	}
	return Position{s.start.Line + node.Line - 1, node.Column}
}

// place is how far a path leads in a document.
type place struct {
	// key is the value itself for an item of a list.
	key, value *yaml.Node
	// rest is the part of the path that the document does not have.
	rest string
}

// find follows a path as faults write it, such as spec.rules[2].require or spec.rego[main.rego]:7.
func (o Object) find(path string) (at place, ok bool) {
	if o.source == nil || o.source.root() == nil {
		return at, false
	}
	at = place{key: o.source.root(), value: o.source.root(), rest: o.item + "." + path}
	for {
		next, found := at.step()
		if !found {
			return at, true
		}
		at = next
	}
}

// step takes the longest key that begins the rest of the path, since a key may hold dots.
func (p place) step() (next place, found bool) {
	node := p.value
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	try := func(name string, key, value *yaml.Node) {
		for _, prefix := range []string{"." + name, "[" + name + "]"} {
			rest, ok := strings.CutPrefix(p.rest, prefix)
			if ok && (rest == "" || strings.ContainsAny(rest[:1], ".[:")) && (!found || len(rest) < len(next.rest)) {
				next, found = place{key, value, rest}, true
			}
		}
	}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			try(pair[0].Value, pair[0], pair[1])
		}
		return next, found
	}
	for i, item := range node.Content {
		try(strconv.Itoa(i), item, item)
	}
	return next, found
}

var lineSuffix = regexp.MustCompile(`^:([0-9]+)$`)

// Line returns the line of the file that has a field, or else its nearest parent. It is 0 if that is not known.
func (o Object) Line(path string) int {
	at, ok := o.find(path)
	if !ok || path == "" {
		return 0
	}
	inner := lineSuffix.FindStringSubmatch(at.rest)
	// Only a literal block has the same lines in the file as in its value.
	if at.value.Style&yaml.LiteralStyle != 0 && inner != nil {
		offset, _ := strconv.Atoi(inner[1])
		return o.source.position(at.value).Line + offset
	}
	return o.source.position(at.key).Line
}
