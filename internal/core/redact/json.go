package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ-dev/writ/internal/core/canon"
)

// lenient is for JSON inside a string, which no one has checked for duplicate keys or half characters.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// editor reads a valid JSON text and replaces some of its tokens.
type editor struct {
	*pass
	decoder     *jsontext.Decoder
	source, out []byte
	copied      int
	// sourceText is source as a string, so that a token with no escapes needs no copy.
	sourceText string
}

func (p *pass) edit(source []byte) *editor {
	return &editor{pass: p, decoder: jsontext.NewDecoder(bytes.NewBuffer(source), lenient), source: source}
}

func (p *pass) json(source []byte, in scope) []byte {
	e := p.edit(source)
	e.value(in)
	return e.finish()
}

func (e *editor) finish() []byte {
	if e.out == nil {
		return e.source
	}
	return append(e.out, e.source[e.copied:]...)
}

func (e *editor) note(err error) {
	if err != nil && e.err == nil {
		e.err = errors.New("the result's JSON could not be read")
	}
}

func (e *editor) read() jsontext.Value {
	raw, err := e.decoder.ReadValue()
	e.note(err)
	return raw
}

// textOf returns the text of the string or number that was just read.
func (e *editor) textOf(raw jsontext.Value) string {
	if len(raw) == 0 {
		return ""
	} else if e.sourceText == "" {
		e.sourceText = string(e.source)
	}
	end := int(e.decoder.InputOffset())
	switch kind := raw.Kind(); {
	case kind == '"' && bytes.IndexByte(raw, '\\') < 0:
		return e.sourceText[end-len(raw)+1 : end-1]
	case kind != '0':
		return unquote(raw)
	case bytes.IndexByte(raw, 'e') >= 0 || bytes.IndexByte(raw, 'E') >= 0:
		// 4.111111111111111e15 is a card number too.
		return canonical(raw)
	}
	return e.sourceText[end-len(raw) : end]
}

// replace puts a string where the value that was just read is.
func (e *editor) replace(raw jsontext.Value, with string) {
	end := int(e.decoder.InputOffset())
	if e.out == nil {
		e.out = make([]byte, 0, len(e.source)+len(with)-len(raw)+1024)
	}
	e.out = append(e.out, e.source[e.copied:end-len(raw)]...)
	// The only error is for half a character left by a match, which becomes U+FFFD.
	e.out, _ = jsontext.AppendQuote(e.out, with)
	e.copied = end
}

// each calls visit for every item of the list, or member of the object, that comes next.
func (e *editor) each(visit func(i int)) {
	_, err := e.decoder.ReadToken()
	e.note(err)
	for i := 0; e.err == nil && e.decoder.PeekKind() != '}' && e.decoder.PeekKind() != ']'; i++ {
		visit(i)
	}
	_, err = e.decoder.ReadToken()
	e.note(err)
}

func (e *editor) value(in scope) {
	for _, path := range in.paths {
		if len(path.steps) == 0 {
			e.remove(path.name)
			return
		}
	}
	switch e.decoder.PeekKind() {
	case '{':
		renamed := map[string]int{}
		e.each(func(int) {
			raw := e.read()
			key := e.textOf(raw)
			e.key(raw, key, in, renamed)
			e.value(in.enter(key))
		})
	case '[':
		e.each(func(i int) { e.value(in.enterItem(i)) })
	case '"', '0':
		raw := e.read()
		e.rewrite(raw, e.textOf(raw), in)
	default:
		e.read()
	}
}

func (e *editor) rewrite(raw jsontext.Value, text string, in scope) {
	if redacted := e.text(text, in); redacted != text {
		e.replace(raw, redacted)
	}
}

const maxCleanKeys = 1024

// key redacts an object's key, and numbers those that would then be the same.
func (e *editor) key(raw jsontext.Value, key string, in scope, renamed map[string]int) {
	in.paths = nil
	// A list of objects repeats its keys. Only a search for literals can give another answer later.
	if !in.literals && e.cleanKeys[key] {
		return
	}
	redacted := e.text(key, in)
	if redacted == key {
		if len(e.cleanKeys) < maxCleanKeys && !e.holdsJSON(key) {
			e.cleanKeys[key] = true
		}
		return
	}
	if renamed[redacted]++; renamed[redacted] > 1 {
		redacted += "#" + strconv.Itoa(renamed[redacted])
	}
	e.replace(raw, redacted)
}

// remove replaces the next value, whatever it is, and remembers what was in it.
func (e *editor) remove(name string) {
	raw := e.read()
	if raw.Kind() == 'n' || raw.Kind() == '"' && unquote(raw) == marker(name) {
		return
	}
	e.edit(raw).remember(name)
	e.replace(raw, e.mark(name))
}

func (e *editor) remember(name string) {
	switch e.decoder.PeekKind() {
	case '{':
		e.each(func(int) {
			e.read()
			e.remember(name)
		})
	case '[':
		e.each(func(int) { e.remember(name) })
	case '"':
		e.removed.add(strings.TrimSpace(unquote(e.read())), name)
	case '0':
		raw := e.read()
		e.removed.add(string(raw), name)
		e.removed.add(canonical(raw), name)
	default:
		e.read()
	}
}

// enter returns the scope of a field or item.
func (in scope) enter(step string) scope {
	var paths []path
	for _, p := range in.paths {
		if p.steps[0] == step || p.steps[0] == "*" {
			paths = append(paths, path{p.name, p.steps[1:]})
		}
	}
	in.paths = paths
	return in
}

func (in scope) enterItem(i int) scope {
	if len(in.paths) == 0 {
		return in
	}
	return in.enter(strconv.Itoa(i))
}

// unquote reads a string that the decoder has already found valid.
func unquote(raw jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
	return string(text)
}

// canonical returns the one spelling of a JSON text, or the text if it has none.
func canonical(raw []byte) string {
	if text, err := canon.Marshal(json.RawMessage(raw)); err == nil {
		return string(text)
	}
	return string(raw)
}
