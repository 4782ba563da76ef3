package canon_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/canon"
)

var repairs = map[string]string{
	`{ "b": 1.50, "a": "\ud83c\udf89" }`:         `{ "b": 1.50, "a": "\ud83c\udf89" }`,
	`{"b":"done \ud83c","a":9007199254740993.0}`: "{\"b\":\"done \uFFFD\",\"a\":9007199254740993.0}",
	`["\udf89 <a>","\ud83c\u0041","\\ud83c"]`:    "[\"\uFFFD <a>\",\"\uFFFDA\",\"\\\\ud83c\"]",
	"\"caf\xe9\"": "\"caf\uFFFD\"",
	"\uFEFF[1]":   "[1]",
	`{"a":{"a":1,"a":2},"b":[{"a":3}],"a":"a"}`:   `{"b":[{"a":3}],"a":"a"}`,
	`{"\ud83c":1,"\ud83d":2,"k":3,"\u006b":null}`: "{\"\uFFFD\":2,\"k\":null}",
	`{"a":NaN}`: "",
	`{} {}`:     "",
	``:          "",
}

func TestRepair(t *testing.T) {
	for text, want := range repairs {
		if got, err := canon.Repair([]byte(text)); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s gave %s (%v), want %s", text, got, err, want)
		}
	}
	deep := strings.Repeat("[", canon.MaxDepth+1) + strings.Repeat("]", canon.MaxDepth+1)
	if got, err := canon.Repair([]byte(deep)); string(got) != deep || !errors.Is(err, canon.ErrTooDeep) {
		t.Errorf("a text that is too deep gave %s (%v)", got, err)
	}
}

func FuzzRepair(f *testing.F) {
	for text := range repairs {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		repaired, err := canon.Repair(text)
		if err != nil {
			return
		}
		var want any
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))))
		decoder.UseNumber()
		got, err := canon.Decode(repaired)
		if err = errors.Join(err, decoder.Decode(&want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q became %q, and encoding/json reads %v (%v)", text, repaired, want, err)
		}
	})
}
