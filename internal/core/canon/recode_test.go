package canon_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/writ-dev/writ/internal/core/canon"
)

// FuzzRecode holds the path that structs and raw JSON take against the one for decoded values.
func FuzzRecode(f *testing.F) {
	for _, seed := range []string{
		`{"b":[1,-0,1.50,1e3,9007199254740993,true,null,[],{}],"a":{"z":"<\"\\\u0041\u2028","y":"é"}}`,
		`{"\ud83d\ude00":1,"\ufb33":2,"":3}`, `{"a":1,"\u0061":2}`, `"\ud800"`, "\"\xff\"", ` [ 1 , "a\\" ] `, `1e999`, `123456789012345678`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := canon.Marshal(json.RawMessage(data))
		decoded, refused := canon.Decode(data)
		if len(data) == 0 || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > canon.MaxDepth {
			return
		}
		if (err == nil) != (refused == nil) {
			t.Fatalf("%q: recoding gave %v, and decoding %v", data, err, refused)
		}
		want, _ := canon.Marshal(decoded)
		gotDigest, _ := canon.Digest(json.RawMessage(data))
		if wantDigest, _ := canon.Digest(decoded); err == nil && (!bytes.Equal(got, want) || gotDigest != wantDigest) {
			t.Fatalf("%q: got %s, want %s", data, got, want)
		}
	})
}
