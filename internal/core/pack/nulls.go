package pack

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

// lastApplied is the annotation in which kubectl apply, and Argo CD, keep an object as its file has it.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// AsWritten returns a Capability's definition with the nulls that a client-side apply drops from its schemas, such as
// that of "const: null". It takes a schema from the object's annotations only if nulls are all that it differs by.
func AsWritten(d spec.Definition, annotations map[string]string) spec.Definition {
	var written struct {
		Spec struct{ InputSchema, OutputSchema json.RawMessage }
	}
	if json.Unmarshal([]byte(annotations[lastApplied]), &written) != nil {
		return d
	}
	d.InputSchema = restoreNulls(d.InputSchema, written.Spec.InputSchema)
	d.OutputSchema = restoreNulls(d.OutputSchema, written.Spec.OutputSchema)
	return d
}

// HasSchemasOf reports whether a definition has the same schemas, including the nulls that a digest ignores.
func (c *Capability) HasSchemasOf(d spec.Definition) bool {
	ours, _ := canon.Marshal([]json.RawMessage{c.Spec.InputSchema, c.Spec.OutputSchema})
	theirs, _ := canon.Marshal([]json.RawMessage{withoutEmptyKeywords(d.InputSchema), withoutEmptyKeywords(d.OutputSchema)})
	return bytes.Equal(ours, theirs)
}

func restoreNulls(stored, written json.RawMessage) json.RawMessage {
	if len(stored) == 0 || !bytes.Contains(written, []byte("null")) {
		return stored
	}
	a, errStored := asStored(stored)
	b, errWritten := asStored(written)
	if errStored != nil || errWritten != nil || !bytes.Equal(a, b) {
		return stored
	}
	return written
}

// withoutEmptyKeywords returns a schema without the nulls that are not values, such as that of "description:" in YAML.
// They make a schema invalid, but only if it is applied in a way that keeps them.
func withoutEmptyKeywords(raw json.RawMessage) json.RawMessage {
	if string(raw) == "null" {
		return nil
	}
	if !bytes.Contains(raw, []byte("null")) {
		return raw
	}
	schema, _ := canon.Decode(raw)
	if !dropEmptyKeywords(schema, false) {
		return raw
	}
	cleaned, _ := json.Marshal(schema) // It was decoded from JSON.
	return cleaned
}

var (
	// valueKeywords hold values of which null is one, and valueListKeywords hold lists of them.
	valueKeywords     = []string{"const", "default", "example"}
	valueListKeywords = []string{"enum", "examples"}
	// namingKeywords hold objects whose keys are names, and not keywords.
	namingKeywords = []string{
		"properties", "patternProperties", "dependentSchemas", "dependentRequired", "dependencies", "$defs", "definitions",
	}
)

// dropEmptyKeywords reports whether it dropped any. named says that the node's keys are names.
func dropEmptyKeywords(node any, named bool) (dropped bool) {
	list, _ := node.([]any)
	for _, item := range list {
		dropped = dropEmptyKeywords(item, false) || dropped
	}
	object, _ := node.(map[string]any)
	for key, member := range object {
		switch {
		case !named && slices.Contains(valueKeywords, key):
		case member == nil:
			delete(object, key)
			dropped = true
		case named || !slices.Contains(valueListKeywords, key):
			dropped = dropEmptyKeywords(member, !named && slices.Contains(namingKeywords, key)) || dropped
		}
	}
	return dropped
}
