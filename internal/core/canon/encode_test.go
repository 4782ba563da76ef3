package canon

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"

	"github.com/gowebpki/jcs"
	"pgregory.net/rapid"
)

func mustDigest(t rapid.TB, text string) string {
	t.Helper()
	sum, err := Digest(json.RawMessage(text))
	if err != nil {
		t.Fatal(err)
	}
	return sum
}

func TestMarshal(t *testing.T) {
	for text, want := range map[string]string{
		`[1.0, 1e0, -0.0, 12e20, 1e20, 0.0000001, 1.5E-6]`:  `[1,1,0,1.2e+21,100000000000000000000,1e-7,0.0000015]`,
		`[9007199254740993, 0.10000000000000000001, 1e400]`: `[9007199254740993,0.10000000000000000001,1e+400]`,
		`{"\ufb33":1, "😀":2, "a":"<\u2028\u001f"}`:          "{\"a\":\"<\u2028\\u001f\",\"😀\":2,\"\ufb33\":1}",
		nested(MaxDepth * 2):                                nested(MaxDepth * 2),
	} {
		if got, err := Marshal(json.RawMessage(text)); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	got, err := Marshal([]any{[]any(nil), map[string]any(nil), "\xff", uint64(math.MaxUint64), Shared{"x"}})
	if want := "[null,null,\"\ufffd\",18446744073709551615,{\"note\":\"x\"}]"; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, bad := range []any{math.NaN(), json.Number("1 "), json.Number("0x10"), json.Number("1e999999999"), json.RawMessage(`{"a":1,"a":2}`)} {
		if got, err := Marshal(bad); err == nil {
			t.Errorf("%v gave %s", bad, got)
		}
	}
}

func TestDigestsAreEqualOnlyForEqualValues(t *testing.T) {
	groups := [][]string{
		{`1`, `1.0`, `1e0`, `10E-1`}, {`"1"`}, {`0`, `-0`, `0e5`},
		{`9007199254740992`}, {`9007199254740993`, `9007199254740993.0`, `9.007199254740993e15`},
		{`"9007199254740993"`}, {`"decimal\"9007199254740993\""`}, {`1e400`}, {`1e-400`},
	}
	seen := map[string]bool{}
	for _, group := range groups {
		sum := mustDigest(t, group[0])
		if seen[sum] {
			t.Errorf("%s shares a digest with another value", group[0])
		}
		seen[sum] = true
		for _, spelling := range group {
			if mustDigest(t, spelling) != sum {
				t.Errorf("%s and %s have different digests", spelling, group[0])
			}
		}
	}
	// Stored records depend on these bytes.
	if mustDigest(t, `[9007199254740993, 0.1]`) != DigestText(`[decimal"9007199254740993",0.1]`) {
		t.Error("the tagged form has changed")
	}
	if got := DigestText("abc"); got != "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("the digest of abc is %s", got)
	}
}

func values(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a\ud7ff\ue000\uffff😀\U0010ffff"))))
	kinds := []*rapid.Generator[any]{rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Float64().AsAny(), text.AsAny()}
	if depth > 0 {
		inner := values(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 5).AsAny(), rapid.MapOfN(text, inner, 0, 8).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestAgreesWithAnotherRFC8785(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.SliceOfN(values(3), 1, 20).Draw(t, "value")
		plain, _ := json.Marshal(value)
		want, err := jcs.Transform(plain)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Marshal(value); err != nil || string(got) != string(want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
		if mustDigest(t, string(plain)) != DigestText(string(want)) {
			t.Fatalf("the digest is not that of %s", want)
		}
	})
}

func TestNumbersKeepTheirValue(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][+-]?[0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		text := numbers.Draw(t, "number")
		want, _ := new(big.Rat).SetString(text)
		canonical, _ := Marshal(json.Number(text))
		for _, spelling := range []string{text, string(canonical)} {
			if got, err := Rat(json.Number(spelling)); err != nil || got.Cmp(want) != 0 {
				t.Fatalf("%s is %v, %v; want %v", spelling, got, err, want)
			}
		}
	})
}

func BenchmarkDecodeAndDigest(b *testing.B) {
	args := []byte(`{"order_id":"ord_881","amount_inr":4200.50,"reason":"damaged","items":[{"sku":"a","count":2}]}`)
	for b.Loop() {
		value, _ := Decode(args)
		if _, err := Digest(value); err != nil {
			b.Fatal(err)
		}
	}
}
