package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/writ-dev/writ/api/spec"
)

// Editor changes single values in a file, and leaves every other byte as it is. Its methods take objects read from that file.
type Editor struct {
	path     string
	encoding encoding.Encoding
	lines    []string
	edits    []edit
}

// edit replaces the bytes from start to end of a line, which counts from 0.
type edit struct {
	line, start, end int
	text             string
}

// NewEditor takes the content of a file, and its path for errors.
func NewEditor(path string, data []byte) (*Editor, error) {
	text, err := ReadText(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	e := &Editor{path: path, encoding: encoding.Nop, lines: strings.SplitAfter(string(text), "\n")}
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		e.encoding = unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		e.encoding = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		e.encoding = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return e, nil
}

// at returns an edit that inserts nothing at a position, and the rest of that line.
func (e *Editor) at(position Position) (insertion edit, rest string, ok bool) {
	if position.Line > len(e.lines) {
		return insertion, "", false
	}
	line := []rune(e.lines[position.Line-1])
	before := min(position.Column-1, len(line))
	offset := len(string(line[:before]))
	return edit{line: position.Line - 1, start: offset, end: offset}, string(line[before:]), true
}

// Set replaces the text of a field with text that needs no other quotes.
func (e *Editor) Set(o Object, path, text string) error {
	if found, ok := o.find(path); ok && found.rest == "" && found.value.Kind == yaml.ScalarNode {
		change, rest, _ := e.at(o.source.position(found.value))
		// Quotes or an anchor may come first.
		if i := strings.Index(rest, found.value.Value); i >= 0 {
			change.start, change.end, change.text = change.start+i, change.start+i+len(found.value.Value), text
			e.edits = append(e.edits, change)
			return nil
		}
	}
	return fmt.Errorf("%s cannot be edited in place; write it out on one line, without an alias or escapes", path)
}

// SetVersion sets the name and version of a ContextPack or Capability.
func (e *Editor) SetVersion(o Object, name, version string) error {
	var errs []error
	for _, path := range versionPaths {
		errs = append(errs, e.Set(o, path, version))
	}
	if !slices.Contains(errs, nil) {
		return errors.New("its version cannot be edited in place; write it out on one line, without an alias or escapes")
	}
	return e.Set(o, "metadata.name", name)
}

// AddCandidate gives a Release that has no candidate one, beside its active pin.
func (e *Editor) AddCandidate(o Object, pin spec.Pin) error {
	parent, _ := o.find("spec")
	active, ok := o.find("spec." + FieldActive)
	if candidate, _ := o.find("spec." + FieldCandidate); !ok || active.rest != "" || candidate.rest == "" {
		return errors.New("spec.candidate cannot be added in place; write spec.active out, and remove any empty spec.candidate")
	}
	position := o.source.position(active.key)
	change, _, ok := e.at(position)
	if !ok {
		return errLayout
	}
	if parent.value.Style&yaml.FlowStyle != 0 {
		encoded, err := json.Marshal(pin)
		change.text = fmt.Sprintf("%q: %s, ", FieldCandidate, encoded)
		e.edits = append(e.edits, change)
		return err
	}
	last, newline := blockEnd(e.lines, position.Line, position.Column-1)-1, "\n"
	if strings.HasSuffix(e.lines[0], "\r\n") {
		newline = "\r\n"
	}
	end := len(strings.TrimRight(e.lines[last], "\r\n"))
	indent := newline + strings.Repeat(" ", position.Column-1)
	e.edits = append(e.edits, edit{last, end, end, indent + strings.Join(FormatPin(FieldCandidate, pin), indent)})
	return nil
}

// Result returns the edited file in its own encoding, and the objects that it now holds.
func (e *Editor) Result() ([]byte, []Object, error) {
	lines := slices.Clone(e.lines)
	// From the right, so that no edit moves another.
	for _, change := range slices.SortedFunc(slices.Values(e.edits), func(a, b edit) int { return cmp.Compare(b.start, a.start) }) {
		lines[change.line] = lines[change.line][:change.start] + change.text + lines[change.line][change.end:]
	}
	content, err := e.encoding.NewEncoder().Bytes([]byte(strings.Join(lines, "")))
	if err != nil {
		return nil, nil, err
	}
	objects, err := Read(e.path, bytes.NewReader(content))
	for _, object := range objects {
		if len(object.Faults) > 0 {
			return nil, nil, fmt.Errorf("%s would be refused after the edit: %w", object, object.Faults)
		}
	}
	return content, objects, err
}
