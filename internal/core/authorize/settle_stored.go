package authorize

import (
	"bytes"
	"encoding/json"
)

// storedSettlement is the JSON of a SettlementPayload.
type storedSettlement struct {
	settlementFields
	// ValueIsText says that the result's value was left out, because its first content block has the same JSON as text.
	ValueIsText bool `json:"value_is_text,omitempty"`
}

// settlementFields has no methods.
type settlementFields SettlementPayload

// ForStorage returns the payload as it is stored. It drops the digests by which the operation is found, which no
// settlement reads, and it holds a result once.
func (s SettlementPayload) ForStorage() any {
	if s.State.Operation != nil {
		o := *s.State.Operation
		o.Key, o.Call, o.Action, o.Owner, o.Scopes = "", "", "", "", nil
		s.State.Operation = &o
	}
	// A small value costs less to store than to compare. A very large one stays, because a reader reserves memory for
	// the values that it sees in a payload.
	const least, most = 512, 1 << 20
	stored := storedSettlement{settlementFields: settlementFields(s)}
	if size := len(s.Result.Value); size >= least && size <= most {
		if value := compactJSON(s.Result.Value); value != nil && bytes.Equal(value, valueOfText(s.Result.Content)) {
			stored.Result.Value, stored.ValueIsText = nil, true
		}
	}
	return stored
}

// UnmarshalJSON reads what ForStorage returned.
func (s *SettlementPayload) UnmarshalJSON(data []byte) error {
	var stored storedSettlement
	err := json.Unmarshal(data, &stored)
	if *s = SettlementPayload(stored.settlementFields); stored.ValueIsText {
		s.Result.Value = valueOfText(s.Result.Content)
	}
	return err
}

// valueOfText returns the JSON in the text of the first of some content blocks, or nil.
func valueOfText(content json.RawMessage) json.RawMessage {
	var blocks []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &blocks) != nil || len(blocks) == 0 {
		return nil
	}
	return compactJSON([]byte(blocks[0].Text))
}

func compactJSON(text []byte) json.RawMessage {
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil {
		return nil
	}
	return compact.Bytes()
}
