package canon

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		json, want string
		is         error
	}{
		{json: " ", want: "empty"},
		{json: `{"a":[1,{"b":1,"\u0062":2}]}`, want: "a[1].b: duplicate key", is: ErrDuplicateKey},
		{json: `{"\u001b[2J":1,"\u001b[2J":2}`, want: `["\x1b[2J"]: duplicate key`},
		{json: nested(MaxDepth + 1), want: "limit of 64", is: ErrTooDeep},
		{json: strings.Repeat("[", 1<<20), want: "limit of 64", is: ErrTooDeep},
		{json: `{"a":"\ud800"}`, want: "surrogate"},
		{json: "{\"a\":\"\xff\"}", want: "invalid UTF-8"},
		{json: `{"n":1e999999999}`, want: "n: the number exceeds"},
		{json: `0e-999999999999999999999`, want: "exceeds"},
		{json: `100e399`, want: "exceeds"},
		{json: strings.Repeat("7", 401), want: "400 digits"},
		{json: "1." + strings.Repeat("0", 1<<20), want: "exceeds"},
		{json: `{"a":1`, want: "unexpected EOF"},
		{json: `[1,]`, want: "invalid JSON at byte 2"},
		{json: `{} {}`, want: "more follows"},
		{json: `1 x`, want: "more follows"},
	} {
		_, decodeErr := Decode([]byte(c.json))
		for _, err := range []error{Check([]byte(c.json)), decodeErr, Unmarshal([]byte(c.json), new(any))} {
			if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 400 || c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("%.40q: got %v, want %q", c.json, err, c.want)
			}
		}
	}
	if err := Check([]byte(nested(MaxDepth))); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
}

type Shared struct {
	Note string `json:"note"`
}

type order struct {
	Shared `json:",inline"`
	Count  int             `json:"count"`
	Amount json.Number     `json:"amount"`
	Raw    json.RawMessage `json:"raw"`
	Open   map[string]any  `json:"open"`
	Wait   time.Duration   `json:"wait"`
	Parts  []order         `json:"parts"`
}

func TestUnmarshalKeepsNumbers(t *testing.T) {
	var got order
	err := Unmarshal([]byte(`{"note":"n","amount": 1.50,"raw":[1e0],"open":{"id":[9007199254740993]},"wait":5}`), &got)
	want := order{
		Shared: Shared{"n"}, Amount: "1.50", Raw: json.RawMessage(`[1e0]`), Wait: 5,
		Open: map[string]any{"id": []any{json.Number("9007199254740993")}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestUnmarshalNamesThePath(t *testing.T) {
	for data, want := range map[string]string{
		`{"parts":[{},{"Count":1}]}`: "parts[1].Count: unknown field",
		`{"amount":"1"}`:             "amount: must be a number",
		`{"count":1.5}`:              "count: must be a whole number of at most 64 bits",
		`{"note":1}`:                 "note: must be a string",
		`{"parts":{}}`:               "parts: must be a list",
		`[]`:                         "must be an object",
	} {
		if err := Unmarshal([]byte(data), new(order)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", data, err, want)
		}
	}
}

func TestGet(t *testing.T) {
	value, _ := Decode([]byte(`{"a":[{"b":null},"x"],"0":true}`))
	for path, want := range map[string]bool{
		"a.0.b": true, "a.1": true, "0": true,
		"a.2": false, "a.-1": false, "a.01": false, "a.1.0": false, "a.0.b.c": false, "b": false,
	} {
		if _, found := Get(value, strings.Split(path, ".")); found != want {
			t.Errorf("%s: found is %v", path, found)
		}
	}
	if got, _ := Get(value, []string{"a", "1"}); got != "x" {
		t.Errorf("a.1 is %v", got)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"b":[1.0,-0,1e21,"\u00e9"],"a":null}`, `9007199254740993`, `{"a":1,"a":2}`, `[1e400,0.1e-399]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := Decode(data)
		if checkErr := Check(data); (err == nil) != (checkErr == nil) {
			t.Fatalf("Decode says %v, Check says %v", err, checkErr)
		}
		if err != nil {
			return
		}
		standard := json.NewDecoder(bytes.NewReader(data))
		standard.UseNumber()
		var want any
		if err := standard.Decode(&want); err != nil || !json.Valid(data) || !cmp.Equal(value, want) {
			t.Fatalf("got %v; encoding/json has %v, %v", value, want, err)
		}
		once, _ := Marshal(value)
		twice, _ := Marshal(json.RawMessage(once))
		if err := Check(once); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("%s then %s: %v", once, twice, err)
		}
	})
}
