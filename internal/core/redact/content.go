package redact

import (
	"slices"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
)

// The words of MCP's content blocks, which must survive whatever a pattern matches.
var (
	blockTypes = []string{"text", "image", "audio", "resource", "resource_link"}
	blockKeys  = []string{
		"type", "text", "data", "blob", "resource", "mimeType", "uri", "name", "title", "description",
		"size", "icons", "annotations", "_meta",
	}
)

// blockEditor edits a list of MCP content blocks.
type blockEditor struct {
	*editor
	// canonicalValue gives the result's value as it was before redaction.
	canonicalValue func() string
}

func (p *pass) content(content, value []byte) []byte {
	e := blockEditor{p.edit(content), sync.OnceValue(func() string { return canonical(value) })}
	var blocks []struct {
		Type string `json:"type"`
	}
	if jsonv2.Unmarshal(content, &blocks) != nil || blocks == nil {
		e.value(scope{literals: true})
	} else {
		e.each(func(i int) { e.block(blocks[i].Type) })
	}
	return e.finish()
}

// block edits a block, or the resource that is embedded in one.
func (e blockEditor) block(blockType string) {
	if e.decoder.PeekKind() != '{' {
		e.value(scope{literals: true})
		return
	}
	renamed := map[string]int{}
	e.each(func(int) {
		raw := e.read()
		key := unquote(raw)
		if !slices.Contains(blockKeys, key) {
			e.key(raw, key, scope{literals: true}, renamed)
		}
		switch isString := e.decoder.PeekKind() == '"'; {
		case key == "type" && slices.Contains(blockTypes, blockType), isString && isMedia(blockType, key):
			e.read()
		case key == "resource":
			e.block(embedded)
		case key == "text" && isString:
			e.blockText()
		default:
			e.value(scope{literals: key != "annotations" && key != "size"})
		}
	})
}

// embedded stands for the type of the resource inside a block, which has none.
const embedded = "embedded"

func isMedia(blockType, key string) bool {
	return key == "data" && (blockType == "image" || blockType == "audio") || key == "blob" && blockType == embedded
}

// blockText redacts a copy of the value just as the value was. Any other text
// may quote the value in a shape that paths cannot follow.
func (e blockEditor) blockText() {
	raw := e.read()
	text := unquote(raw)
	mayQuote := len(e.paths) > 0 && canonical([]byte(text)) != e.canonicalValue()
	e.rewrite(raw, text, scope{paths: e.paths, literals: mayQuote})
}
