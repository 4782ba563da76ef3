package redact

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestACredentialIsFoundWithoutItsScheme(t *testing.T) {
	encoded := func(pair string) string { return base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, c := range []struct{ secret, text, want string }{
		{"Token 9f3c41d7", "bad key 9f3c41d7", "bad key #"},
		{"Token 9f3c41d7", "got Token 9f3c41d7", "got #"},
		{"sid=9f3c41d7; lang=en", "session 9f3c41d7 in en", "session # in en"},
		{"Token on", "Token on, and so on", "#, and so on"},
		{"Basic " + encoded("billing:hunter2"), "got " + encoded("billing:hunter2"), "got #"},
		{"basic " + encoded("billing:hunter2"), "billing:hunter2, or billing with hunter2", "#, or billing with #"},
		{"Basic " + encoded("billing:in"), "billing:in is in billing", "# is in billing"},
		{"Basic " + encoded("sk_live_41d7:"), "no key sk_live_41d7", "no key #"},
		{"Basic not*base64", "got not*base64", "got #"},
	} {
		want := strings.ReplaceAll(c.want, "#", marker(secretName))
		if got := redactText(t, redactor(t, []string{c.secret}), c.text); got != want {
			t.Errorf("with %q, got %q, want %q", c.secret, got, want)
		}
	}
}
