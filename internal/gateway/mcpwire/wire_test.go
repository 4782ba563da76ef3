package mcpwire_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

func TestEvents(t *testing.T) {
	for stream, want := range map[string][]string{
		": hello\n\nid: 1\ndata:\n\nevent: message\r\ndata: {\r\ndata:}\r\n\r\n": {"{\n}"},
		"data: a\n\ndata: b\n\ndata: cut off":                                    {"a", "b"},
		"data: 12345678\n\ndata: 1234\ndata: 5678\n\n":                           {"12345678", "too large"},
		"data: " + strings.Repeat("x", 99):                                       {"too large"},
	} {
		var got []string
		for data, err := range new(mcpwire.Position).Events(strings.NewReader(stream), 8) {
			if errors.Is(err, mcpwire.ErrTooLarge) {
				data = []byte("too large")
			}
			got = append(got, string(data))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", stream, got, want)
		}
	}
}

func TestThePositionIsThatOfTheLastWholeEvent(t *testing.T) {
	var position mcpwire.Position
	const stream = "id: 1\nretry: 250\ndata:\n\nid: 2\nretry: soon\ndata: a\n\nid: 3\ndata: cut off"
	for data := range position.Events(strings.NewReader(stream), 16) {
		if string(data) != "a" {
			t.Errorf("got %q", data)
		}
	}
	if want := (mcpwire.Position{LastID: "2", Retry: 250 * time.Millisecond}); position != want {
		t.Errorf("got %+v", position)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("data: a\ndata: b\n\n: c\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		for data, err := range new(mcpwire.Position).Events(strings.NewReader(stream), 16) {
			if (err == nil) == (len(data) == 0) || len(data) > 16 {
				t.Fatalf("got %q and %v", data, err)
			}
		}
	})
}

func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"plain", " padded", "naïve\r\n", "=?base64?YQ==?="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if encoded := mcpwire.EncodeHeader(text); mcpwire.DecodeHeader(encoded) != text || strings.ContainsAny(encoded, " \r\n") {
			t.Fatalf("%q became %q", text, encoded)
		}
	})
}
