package redact

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ-dev/writ/api/spec"
)

// The keywords of MCP's content blocks, which are never redacted, whatever a pattern matches.
var (
	blockTypes = []string{"text", "image", "audio", "resource", "resource_link"}
	blockKeys  = []string{
		"type", "text", "data", "blob", "resource", "mimeType", "uri", "name", "title", "description",
		"size", "icons", "annotations", "_meta", "role",
	}
)

// blockEditor edits a list of MCP content blocks.
type blockEditor struct {
	*editor
	// canonicalValue gives the result's value as it was before redaction.
	canonicalValue func() string
}

// contentAndValue redacts a result's content. result.Value is already redacted, and original is the value before that.
func (p *pass) contentAndValue(result spec.Result, original []byte) (content, value []byte) {
	if len(p.paths) == 0 {
		return p.content(result.Content, original), result.Value
	}
	if !p.checking {
		// One block may quote what a path removes from a later one.
		prescan := newPass(&Redactor{paths: p.paths})
		prescan.removed, prescan.redacted = p.removed, p.redacted
		prescan.content(result.Content, original)
	}
	content, value = p.content(result.Content, original), result.Value
	// Paths cannot follow a value that is the text of several blocks, so the value is rebuilt from the redacted blocks.
	if result.Structured || jsontext.Value(original).Kind() != '"' || bytes.Equal(content, result.Content) {
		return content, value
	}
	for _, blockType := range []string{"text", "resource"} {
		if unquote(original) == joinedText(result.Content, blockType) {
			value, _ = jsontext.AppendQuote(nil, joinedText(content, blockType))
			break
		}
	}
	return content, value
}

// joinedText returns the texts of the blocks of one type, one to a line.
func joinedText(content []byte, blockType string) string {
	var blocks []struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		Resource struct {
			Text *string `json:"text"`
		} `json:"resource"`
	}
	_ = jsonv2.Unmarshal(content, &blocks) // Blocks of another shape have no text.
	var texts []string
	for _, block := range blocks {
		switch {
		case block.Type != blockType:
		case blockType == "text":
			texts = append(texts, block.Text)
		case block.Resource.Text != nil:
			texts = append(texts, *block.Resource.Text)
		}
	}
	return strings.Join(texts, "\n")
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
		case key == "type" && slices.Contains(blockTypes, blockType):
			e.read()
		case key == "role" && isString:
			e.role()
		case isString && isMedia(blockType, key):
			e.media()
		case key == "resource":
			e.block(embedded)
		case key == "text" && isString:
			e.blockText()
		default:
			e.value(scope{literals: key != "annotations" && key != "size"})
		}
	})
}

// role edits the role of a prompt's message, unless it is one of MCP's.
func (e blockEditor) role() {
	raw := e.read()
	if role := unquote(raw); role != "user" && role != "assistant" {
		e.rewrite(raw, role, scope{literals: true})
	}
}

// embedded stands for the type of the resource inside a block, which has none.
const embedded = "embedded"

func isMedia(blockType, key string) bool {
	return key == "data" && (blockType == "image" || blockType == "audio") || key == "blob" && blockType == embedded
}

// media redacts base64 data that is text, as a CSV or JSON file is. Other data cannot be edited.
func (e blockEditor) media() {
	raw := e.read()
	encoded := unquote(raw)
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err == nil && utf8.Valid(data) {
		if redacted := e.text(string(data), scope{paths: e.paths, literals: true}); redacted != string(data) {
			encoded = base64.StdEncoding.EncodeToString([]byte(redacted))
			e.replace(raw, encoded)
		}
	}
	if e.err == nil && e.holdsSecret(encoded) {
		e.err = errors.New("an image, audio or binary resource holds a credential")
	}
}

// blockText redacts a copy of the value just as the value was. Any other text
// may quote the value in a shape that paths cannot follow.
func (e blockEditor) blockText() {
	raw := e.read()
	text := unquote(raw)
	// The usual block is the value's own text, which needs no second search.
	if value := e.redacted; len(e.quotedSecrets) == 0 && value.isComposite() && text == string(value.before) {
		if !bytes.Equal(value.before, value.after) {
			e.replace(raw, string(value.after))
		}
		return
	}
	mayQuote := len(e.paths) > 0 && canonical([]byte(text)) != e.canonicalValue()
	e.rewrite(raw, text, scope{paths: e.paths, literals: mayQuote})
}
