package compile

import (
	"errors"
	"fmt"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
)

// Deps is what was retrieved for a request.
type Deps struct {
	Evidence          []Evidence                  `json:"evidence,omitempty"`
	EvidenceConflicts []contract.EvidenceConflict `json:"evidence_conflicts,omitempty"`
	PromotedMemory    []Memory                    `json:"promoted_memory,omitempty"`
}

// Evidence is a candidate for meeting a decision's requirements. In JSON it may
// also be a bare string, which is untrusted and meets none.
type Evidence struct {
	EvidenceRef string `json:"evidence_ref"`
	SourceID    string `json:"source_id"`
	// Content, if nil, is EvidenceRef.
	Content   *string  `json:"content,omitempty"`
	Integrity string   `json:"integrity"`
	Freshness string   `json:"freshness"`
	Satisfies []string `json:"satisfies"`
	// Hash, if set, must be that of the content.
	Hash       *string `json:"hash,omitempty"`
	ObservedAt string  `json:"observed_at,omitempty"`
	ValidUntil string  `json:"valid_until,omitempty"`

	bare bool
}

// Memory is a promoted memory. In JSON it may also be a bare string.
type Memory struct {
	MemoryRef  string   `json:"memory_ref"`
	Content    string   `json:"content"`
	SourceRefs []string `json:"source_refs"`
	Freshness  string   `json:"freshness"`
	// Hash, if set, must be that of the content.
	Hash       *string `json:"hash,omitempty"`
	ObservedAt string  `json:"observed_at,omitempty"`
	ValidUntil string  `json:"valid_until,omitempty"`

	bare bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *Evidence) UnmarshalJSON(data []byte) error {
	item, text, err := decodeItem(data)
	if item == nil {
		*e = Evidence{
			EvidenceRef: text, SourceID: "legacy_string", Content: &text,
			Integrity: contract.IntegrityUntrusted, Freshness: contract.FreshnessUnknown, bare: true,
		}
		return err
	}
	*e = Evidence{
		EvidenceRef: item.text("evidence_ref"), SourceID: item.text("source_id"), Content: item.optional("content"),
		Integrity: item.text("integrity"), Freshness: item.text("freshness"), Satisfies: item.texts("satisfies"),
		Hash: item.optional("hash"), ObservedAt: item.text("observed_at"), ValidUntil: item.text("valid_until"),
	}
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Memory) UnmarshalJSON(data []byte) error {
	item, text, err := decodeItem(data)
	if item == nil {
		*m = Memory{
			MemoryRef: "legacy-memory:" + canon.DigestText(text), Content: text,
			Freshness: contract.FreshnessUnknown, bare: true,
		}
		return err
	}
	*m = Memory{
		MemoryRef: item.text("memory_ref"), Content: item.text("content"), SourceRefs: item.texts("source_refs"),
		Freshness: item.text("freshness"), Hash: item.optional("hash"),
		ObservedAt: item.text("observed_at"), ValidUntil: item.text("valid_until"),
	}
	return err
}

// retrieved is an item as a retriever wrote it. The contract replaces an invalid label with the least trusted one, so a
// label that is not a string counts as absent.
type retrieved map[string]any

// decodeItem returns an item's members, or else the bare string that it is.
func decodeItem(data []byte) (retrieved, string, error) {
	value, err := canon.Decode(data)
	if err != nil {
		return nil, "", err
	}
	switch value := value.(type) {
	case string:
		return nil, value, nil
	case map[string]any:
		for _, name := range []string{"content", "hash"} {
			if _, isText := value[name].(string); !isText && value[name] != nil {
				return nil, "", fmt.Errorf("%s must be a string", name)
			}
		}
		return value, "", nil
	default:
		return nil, "", errors.New("must be an object or a string")
	}
}

func (r retrieved) text(name string) string {
	text, _ := r[name].(string)
	return text
}

func (r retrieved) optional(name string) *string {
	if text, ok := r[name].(string); ok {
		return &text
	}
	return nil
}

func (r retrieved) texts(name string) []string {
	items, _ := r[name].([]any)
	var texts []string
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
