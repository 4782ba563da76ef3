package compress

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func roundTrip(t rapid.TB, text, base []byte) []byte {
	data, usedBase := Encode([]byte("in front"), text, base)
	if data = data[len("in front"):]; !usedBase {
		base = nil
	}
	got, err := Decode([]byte("salt"), data, base, len(text))
	if err != nil || !bytes.Equal(got, slices.Concat([]byte("salt"), text)) {
		t.Fatalf("%q with the base %q came back as %q: %v", text, base, got, err)
	}
	if _, err := Decode(nil, data, base, len(text)-1); err == nil {
		t.Fatalf("%q fitted a smaller size", text)
	}
	return data
}

func TestEveryTextComesBack(t *testing.T) {
	piece := rapid.OneOf(
		rapid.String(), rapid.StringMatching(`[0-9a-fA]{0,70}`),
		rapid.Custom(func(t *rapid.T) string {
			from := rapid.IntRange(0, len(dictionary)).Draw(t, "from")
			return string(dictionary[from:min(len(dictionary), from+rapid.IntRange(0, 300).Draw(t, "length"))])
		}),
		rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat(rapid.StringN(1, 5, -1).Draw(t, "unit"), rapid.IntRange(0, 3000).Draw(t, "times"))
		}),
	)
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom(rapid.SliceOfN(piece, 1, 8).Draw(t, "pieces")), 0, 12)
		roundTrip(t, []byte(strings.Join(pieces.Draw(t, "text"), "")), []byte(strings.Join(pieces.Draw(t, "base"), "")))
	})
}

func TestATextLikeItsBaseIsTinyAtAnySize(t *testing.T) {
	for _, digests := range []int{10, 200, 15_000} {
		var arguments strings.Builder
		for i := range digests {
			fmt.Fprintf(&arguments, "%q,", sha256.Sum256(fmt.Append(nil, i)))
		}
		call := func(seq int) []byte {
			return fmt.Appendf(nil, `{"seq":%d,"args":[%s],"decision":{"seq":%[1]d,"reason":"it still waits"}}`, seq, &arguments)
		}
		if size := len(roundTrip(t, call(1000), call(9))); size > 60 {
			t.Errorf("%d bytes take %d", len(call(1000)), size)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, text := range [][]byte{dictionary[:200], []byte("0123456789abcdef, base and base"), bytes.Repeat([]byte("x"), Small+1)} {
		data, _ := Encode(nil, text, []byte("the base"))
		f.Add(data, []byte("the base"), uint16(len(text)))
	}
	f.Fuzz(func(t *testing.T, data, base []byte, size uint16) {
		if text, err := Decode(nil, data, base, int(size)); err == nil && len(text) != int(size) {
			t.Errorf("got %d bytes, not %d", len(text), size)
		}
		roundTrip(t, data, base)
	})
}
