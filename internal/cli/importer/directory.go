package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/cli/versions"
)

// document is one YAML document of a file. Its text is written again only if it has been changed.
type document struct {
	file string
	// opening is the line of dashes before it, if there is one.
	opening, text string
	// node is nil for a document of comments alone.
	node   *yaml.Node
	object manifest.Object
}

var separator = regexp.MustCompile(`(?m)^---[ \t]*(#.*)?(\n|\z)`)

func splitDocuments(file, text string) ([]*document, error) {
	var documents []*document
	openings := append([]string{""}, separator.FindAllString(text, -1)...)
	for i, part := range separator.Split(text, -1) {
		d := &document{file: file, opening: openings[i]}
		if err := d.setText(part); err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	return documents, nil
}

func (d *document) setText(text string) error {
	objects, err := manifest.Read(d.file, strings.NewReader(text))
	d.text, d.node = text, nil
	if err != nil || len(objects) != 1 {
		return err
	}
	d.object, d.node = objects[0], new(yaml.Node)
	if len(d.object.Faults) > 0 {
		return fmt.Errorf("%s (%s %s): %w", d.file, d.object.Kind, d.object.Name, d.object.Faults)
	}
	return yaml.Unmarshal([]byte(text), d.node)
}

// reformat updates the text and the object after a change to the node.
func (d *document) reformat() error {
	text, err := manifest.Format(d.node)
	if err != nil {
		return err
	}
	// The encoder spells out the tag of a merge key.
	return d.setText(strings.ReplaceAll(text, "!!merge <<:", "<<:"))
}

// find returns the value at a path of keys, or nil.
func find(node *yaml.Node, path ...string) *yaml.Node {
	if node.Kind == yaml.DocumentNode {
		node = node.Content[0]
	}
	for _, key := range path {
		if _, node = manifest.Member(node, key); node == nil {
			break
		}
	}
	return node
}

// directory holds the documents of all its YAML files in one list, so that users may move objects between files.
type directory struct {
	path      string
	documents []*document
	// before holds each file's text as it was read, with plain line ends.
	before map[string]string
	crlf   map[string]bool
}

func readDirectory(path string) (*directory, error) {
	dir := &directory{path: path, before: map[string]string{}, crlf: map[string]bool{}}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".lock"}, filepath.Ext(name)) {
			continue
		}
		if err := dir.readFile(name); err != nil {
			return nil, err
		}
	}
	return dir, nil
}

func (dir *directory) readFile(name string) error {
	path := filepath.Join(dir.path, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if data, err = manifest.ReadText(bytes.NewReader(data)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	dir.before[name], dir.crlf[name] = text, len(text) != len(data)
	if filepath.Ext(name) == ".lock" {
		return nil
	}
	documents, err := splitDocuments(name, text)
	if err != nil {
		// Only the whole file gives true line numbers.
		if _, whole := manifest.Read(path, strings.NewReader(text)); whole != nil {
			return whole
		}
	}
	dir.documents = append(dir.documents, documents...)
	return err
}

func (dir *directory) remove(d *document) {
	dir.documents = slices.DeleteFunc(dir.documents, func(other *document) bool { return other == d })
}

// changedFiles returns the new text of each file that differs.
func (dir *directory) changedFiles(locks map[string]string) map[string]string {
	files := map[string]*bytes.Buffer{}
	for name, text := range locks {
		files[name] = bytes.NewBufferString(text)
	}
	for name := range dir.before {
		if filepath.Ext(name) != ".lock" {
			files[name] = new(bytes.Buffer)
		}
	}
	for _, d := range dir.documents {
		if files[d.file] == nil {
			files[d.file] = new(bytes.Buffer)
		}
		file := files[d.file]
		if file.Len() > 0 && !bytes.HasSuffix(file.Bytes(), []byte("\n")) {
			file.WriteString("\n")
		}
		if file.Len() > 0 && d.opening == "" {
			file.WriteString("---\n")
		}
		file.WriteString(d.opening + d.text)
	}
	changed := map[string]string{}
	for name, file := range files {
		if text := file.String(); text != dir.before[name] {
			if dir.crlf[name] {
				text = strings.ReplaceAll(text, "\n", "\r\n")
			}
			changed[name] = text
		}
	}
	return changed
}

func (dir *directory) write(files map[string]string) error {
	if err := os.MkdirAll(dir.path, 0o755); err != nil {
		return err
	}
	byPath := map[string][]byte{}
	for name, text := range files {
		byPath[filepath.Join(dir.path, name)] = []byte(text)
	}
	return manifest.WriteFiles(byPath)
}

// identity returns the id and version of a pack or Capability, and the name of anything else.
func (d *document) identity() (id, version string) {
	switch {
	case d.object.Capability != nil:
		return d.object.Capability.ID, d.object.Capability.Version
	case d.object.Pack != nil && !d.object.Bare:
		return d.object.PackVersion()
	}
	return d.object.Name, ""
}

func (d *document) indexKey() string {
	id, _ := d.identity()
	return d.object.Kind + " " + id
}

func (d *document) isWrite() bool {
	return d.object.Capability != nil && d.object.Capability.Risk.IsWrite()
}

// versioned returns what may not change without a new version.
func (d *document) versioned() any {
	if d.object.Capability != nil {
		return d.object.Capability.Definition
	}
	return d.object.Pack
}

// indexDocuments finds objects by kind and identity. Of several versions, it takes the highest.
func indexDocuments(documents []*document) map[string]*document {
	index := map[string]*document{}
	for _, d := range documents {
		if d.node == nil {
			continue
		}
		if other := index[d.indexKey()]; other == nil || versions.Compare(d.version(), other.version()) > 0 {
			index[d.indexKey()] = d
		}
	}
	return index
}

func (d *document) version() string {
	_, version := d.identity()
	return version
}

// setVersion renames the object too, since the one that was applied cannot change.
func (d *document) setVersion(version string) error {
	editor, err := manifest.NewEditor(d.file, []byte(d.text))
	if err != nil {
		return err
	}
	if err := editor.SetVersion(d.object, versions.Rename(d.object.Name, version), version); err != nil {
		return fmt.Errorf("%s (%s %s): %w", d.file, d.object.Kind, d.object.Name, err)
	}
	text, _, err := editor.Result()
	if err != nil {
		return err
	}
	return d.setText(string(text))
}
