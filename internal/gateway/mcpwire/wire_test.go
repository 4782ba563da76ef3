package mcpwire_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

func TestEvents(t *testing.T) {
	for stream, want := range map[string][]string{
		": hello\n\nid: 1\ndata:\n\nevent: message\r\ndata: {\r\ndata:}\r\n\r\n": {"{\n}"},
		"data: a\n\ndata: b\n\ndata: cut off":                                    {"a", "b"},
		"data: 12345678\n\ndata: 1234\ndata: 5678\n\n":                           {"12345678", "too large"},
		"event: ping\ndata: 12:00\n\ndata: a\n\nevent:\ndata: b\n\n":             {"a", "b"},
		"data: a\rdata: b\r\rdata: c\r\n\rdata: d\n\r":                           {"a\nb", "c", "d"},
		"\uFEFFdata: a\n\n\uFEFFdata: b\n\n":                                     {"a"},
		"data\ndata:  a\nData: b\nother: c\n:data: d\n\n":                        {"\n a"},
		"data: a\nevent: ping\nevent: message\n\nevent: ping\n\ndata: b\n\n":     {"a", "b"},
		"data: " + strings.Repeat("x", 99):                                       {"too large"},
	} {
		if got := events(strings.NewReader(stream), 8); !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", stream, got, want)
		}
		if got := events(iotest.OneByteReader(strings.NewReader(stream)), 8); !slices.Equal(got, want) {
			t.Errorf("%q, a byte at a time, gave %q, want %q", stream, got, want)
		}
	}
}

func events(stream io.Reader, limit int) (all []string) {
	for data, err := range new(mcpwire.Position).Events(stream, limit) {
		if errors.Is(err, mcpwire.ErrTooLarge) {
			data = []byte("too large")
		}
		all = append(all, string(data))
	}
	return all
}

func TestThePositionIsThatOfTheLastWholeEvent(t *testing.T) {
	var position mcpwire.Position
	const stream = "id: 1\nretry: 250\ndata:\n\nid: 2\nretry: soon\ndata: a\n\nid: \x00\n\nid: 3\ndata: cut off"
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
		whole, piecemeal := events(strings.NewReader(stream), len(stream)), events(iotest.OneByteReader(strings.NewReader(stream)), len(stream))
		if !slices.Equal(whole, piecemeal) {
			t.Fatalf("got %q, and a byte at a time %q", whole, piecemeal)
		}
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
