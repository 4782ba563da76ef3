// Package manifest reads packs and Writ's resources from files as kubectl
// would, and drafts a ContextPack around a bare pack.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
)

// MaxFileBytes is the most that one file may hold.
const MaxFileBytes = 32 << 20

// document is one YAML document or JSON value of a file.
type document struct {
	json   []byte
	source *source
	// faults are mistakes that kubectl would accept silently, such as a key given twice.
	faults contract.Faults
}

// ReadValue decodes a file's one document, YAML or JSON, into v. It refuses
// unknown fields.
func ReadValue(name string, r io.Reader, v any) error {
	documents, err := readDocuments(r)
	switch {
	case err != nil:
	case len(documents) != 1:
		err = fmt.Errorf("holds %d documents; it must hold one", len(documents))
	case len(documents[0].faults) > 0:
		err = documents[0].faults
	default:
		err = canon.Unmarshal(documents[0].json, v)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// ReadText returns a file's text as UTF-8, without a byte order mark.
func ReadText(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > MaxFileBytes:
		return nil, fmt.Errorf("is larger than the limit of %d MiB; split it", MaxFileBytes>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("is not UTF-8 text; save it as UTF-8")
	}
	return text, nil
}

func readDocuments(r io.Reader) ([]document, error) {
	text, err := ReadText(r)
	if err != nil {
		return nil, err
	}
	if !utilyaml.IsJSONBuffer(text) {
		return splitYAML(text)
	}
	documents, err := splitJSON(text)
	if err != nil {
		// Like kubectl, allow for YAML that starts with a brace.
		if documents, yamlErr := splitYAML(text); yamlErr == nil {
			return documents, nil
		}
	}
	return documents, err
}

func splitJSON(text []byte) ([]document, error) {
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(text))
	for at := (cursor{Position: Position{1, 1}}); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: invalid JSON: %w", 1+countLines(text[:min(int(syntax.Offset), len(text))]), err)
		}
		if err != nil {
			return nil, fmt.Errorf("the JSON ends before it is complete: %w", err)
		}
		doc := document{json: value, source: newSource(value, at.advance(text, int(decoder.InputOffset())-len(value)))}
		if err := canon.Check(value); errors.Is(err, canon.ErrDuplicateKey) {
			doc.faults.Addf("", "%v", err)
		}
		documents = append(documents, doc)
	}
}

func splitYAML(text []byte) ([]document, error) {
	var documents []document
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for linesBefore := 0; ; {
		chunk, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		doc, err := convertYAML(chunk, linesBefore)
		if err != nil {
			if explained := explainQuoting(chunk, linesBefore); explained != nil {
				return nil, explained
			}
			// Convert it again after blank lines, so that the error has the line number in the file.
			_, err = convertYAML(append(bytes.Repeat([]byte("\n"), linesBefore), chunk...), 0)
			return nil, fmt.Errorf("is neither valid YAML nor valid JSON: %w", err)
		}
		if string(doc.json) != "null" {
			documents = append(documents, doc)
		}
		linesBefore += countLines(chunk) + 1
	}
}

func convertYAML(chunk []byte, linesBefore int) (document, error) {
	data, err := yaml.YAMLToJSON(chunk)
	if err != nil {
		return document{}, err
	}
	// The converter's own strict mode gives no path, and takes a key that
	// overrides a merged one (<<) for a duplicate.
	var root yamlnode.Node
	decoder := yamlnode.NewDecoder(bytes.NewReader(chunk))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return document{}, err
	}
	if err := decoder.Decode(new(yamlnode.Node)); !errors.Is(err, io.EOF) {
		return document{}, errors.Join(errors.New("text follows the end of a document; put a line of --- between documents"), err)
	}
	start := Position{linesBefore + 1, 1}
	return document{json: data, source: newSource(chunk, start), faults: yamlPitfalls(&root, linesBefore, false)}, nil
}

var scriptComment = regexp.MustCompile(`(^|\s)(//|/\*.*\*/)`)

// yamlPitfalls finds mistakes that a YAML parser accepts silently: duplicate keys, and // or /* */ comments.
func yamlPitfalls(node *yamlnode.Node, linesBefore int, inFlow bool) contract.Faults {
	var faults contract.Faults
	inFlow = inFlow || node.Style&yamlnode.FlowStyle != 0
	switch node.Kind {
	case yamlnode.DocumentNode:
		return yamlPitfalls(node.Content[0], linesBefore, inFlow)
	case yamlnode.ScalarNode:
		if inFlow && node.Style == 0 && scriptComment.MatchString(node.Value) {
			faults.Addf("", "the comment on line %d would be read as part of a key or value; remove it, or start it with #",
				linesBefore+node.Line)
		}
	case yamlnode.SequenceNode:
		for i, item := range node.Content {
			faults = append(faults, yamlPitfalls(item, linesBefore, inFlow).Under(fmt.Sprintf("[%d]", i))...)
		}
	case yamlnode.MappingNode:
		lines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], pair[1]
			if first, seen := lines[key.Value]; seen && key.Tag != "!!merge" {
				faults.Addf(key.Value, "duplicate key on lines %d and %d; remove one", linesBefore+first, linesBefore+key.Line)
			}
			lines[key.Value] = key.Line
			faults = append(faults, yamlPitfalls(key, linesBefore, inFlow)...)
			faults = append(faults, yamlPitfalls(value, linesBefore, inFlow).Under(key.Value)...)
		}
	}
	return faults
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
