package mcpwire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

// Tool is a server's definition of a tool, with its schemas as the server wrote them.
type Tool struct {
	Name         string          `json:"name"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  json.RawMessage `json:"annotations,omitempty"`
}

// Fingerprint digests each part of the definition. The order of keys, spacing and the spelling of numbers do not count.
func (t Tool) Fingerprint() spec.Fingerprint {
	fingerprint := spec.Fingerprint{
		InputSchema: digest(t.InputSchema), OutputSchema: digestIfAny(t.OutputSchema), Annotations: digestIfAny(t.Annotations),
		UnorderedSchemas: unorderedDigest(t.InputSchema, t.OutputSchema),
	}
	if t.Title != "" || t.Description != "" {
		texts, _ := Encode([]string{t.Title, t.Description})
		fingerprint.Description = digest(texts)
	}
	return fingerprint
}

func digestIfAny(part json.RawMessage) string {
	if len(part) == 0 || string(part) == "null" {
		return ""
	}
	return digest(part)
}

func digest(part json.RawMessage) string {
	// What has no canonical form, such as a number out of range, is digested as it is written.
	if value, err := canon.Decode(part); err == nil {
		if canonical, err := canon.Marshal(value); err == nil {
			part = canonical
		}
	}
	return hash(part)
}

// hash keeps 192 bits, so that a server cannot prepare two definitions with one digest.
// The prefix keeps YAML from reading it as a number.
func hash(text []byte) string {
	sum := sha256.Sum256(text)
	return "v1:" + hex.EncodeToString(sum[:24])
}
