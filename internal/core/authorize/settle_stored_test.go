package authorize

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

func TestAResultIsStoredOnceAndReadWhole(t *testing.T) {
	value := `{"id":9007199254740993,"note":"` + strings.Repeat("teapot ", 100) + `"}`
	for text, copies := range map[string]int{
		value: 1, strings.Replace(value, ",", ",\n  ", 1): 1, strings.Replace(value, "993", "992", 1): 2, "Found: " + value: 2,
	} {
		content, _ := json.Marshal([]map[string]string{{"type": "text", "text": text}})
		stored, err := json.Marshal(SettlementPayload{Result: spec.Result{Value: json.RawMessage(value), Content: content}}.ForStorage())
		var read SettlementPayload
		if err != nil || json.Unmarshal(stored, &read) != nil || string(read.Result.Value) != value || !bytes.Equal(read.Result.Content, content) {
			t.Errorf("%.40q came back as %s: %v", text, read.Result.Value, err)
		}
		if got := bytes.Count(stored, []byte("teapot")) / 100; got != copies {
			t.Errorf("%.40q is stored %d times, want %d", text, got, copies)
		}
	}
}

func TestAResultThatIsStoredAsTextStillCountsItsValues(t *testing.T) {
	value := `[` + strings.Repeat(`{"a":1},`, 200_000) + `{}]`
	content, _ := json.Marshal([]map[string]string{{"type": "text", "text": value}})
	stored, err := json.Marshal(SettlementPayload{Result: spec.Result{Value: json.RawMessage(value), Content: content}}.ForStorage())
	if err != nil || len(stored) > len(content)+1000 {
		t.Fatalf("%d bytes of content take %d: %v", len(content), len(stored), err)
	}
	if got, least := DecodedSize(stored), canon.Measure([]byte(value)).Bytes; got < least {
		t.Errorf("reading it would reserve %d bytes, and its values take %d", got, least)
	}
}
