package spec

import (
	"net"
	"strconv"
	"strings"
	"testing"
)

func TestSplitHost(t *testing.T) {
	for entry, want := range map[string]string{
		"API.model.example": "api.model.example:443", "collector:4318": "collector:4318", "::1": "[::1]:443", "[::1]:80": "[::1]:80",
		"": "", "https://model.example": "", "*.example": "", "model.example/v1": "", "a:0": "", "a:65536": "", "a,b": "",
	} {
		var got string
		if host, port, err := SplitHost(entry); err == nil {
			got = net.JoinHostPort(host, strconv.Itoa(int(port)))
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", entry, got, want)
		}
	}
}

// Entries reach a pod as one variable, with commas between them, in which Kubernetes would expand $(NAME).
func FuzzAnAllowedHostStaysOneEntry(f *testing.F) {
	f.Add("model.example:443")
	f.Add("[::1]:80")
	f.Fuzz(func(t *testing.T, entry string) {
		if _, _, err := SplitHost(entry); err == nil && strings.ContainsAny(entry, ",$ \n") {
			t.Errorf("%q was accepted", entry)
		}
	})
}
