package authorize

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
)

// storedSettlement is the JSON of a SettlementPayload.
type storedSettlement struct {
	settlementFields
	// ValueIsText says that the result's value was left out, because its first content block has the same JSON as text.
	ValueIsText bool `json:"value_is_text,omitempty"`
	// ValueCost is the memory that it takes to get that value back. It comes last, so that it can be read before the rest.
	ValueCost int64 `json:"value_cost,omitempty"`
}

// settlementFields has no methods.
type settlementFields SettlementPayload

// ForStorage returns the payload as it is stored. It keeps only what a settlement reads of its operation, and it holds a result once.
func (s SettlementPayload) ForStorage() any {
	if o := s.State.Operation; o != nil {
		s.State.Operation = &model.Operation{
			Attempts: o.Attempts, Decision: o.Decision, Outcome: o.Outcome, Proven: o.Proven, StatusQueries: o.StatusQueries,
		}
	}
	// A small value costs less to store than to compare.
	const least = 512
	stored := storedSettlement{settlementFields: settlementFields(s)}
	if size := len(s.Result.Value); size >= least {
		if value := compactJSON(s.Result.Value); value != nil && bytes.Equal(value, valueOfText(s.Result.Content)) {
			stored.Result.Value, stored.ValueIsText, stored.ValueCost = nil, true, canon.Measure(value).Bytes+2*int64(size)
		}
	}
	return stored
}

// DecodedSize estimates the memory that the values in a stored payload take, with those of a result that is held as text.
func DecodedSize(payload []byte) int64 {
	const longestTail = 48
	size := canon.Measure(payload).Bytes
	if last := valueCostAtEnd.FindSubmatch(payload[max(0, len(payload)-longestTail):]); last != nil {
		cost, _ := strconv.ParseInt(string(last[1]), 10, 64) // They are digits, and few.
		size += cost
	}
	return size
}

var valueCostAtEnd = regexp.MustCompile(`,"value_cost":([0-9]{1,15})\}\n?$`)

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
