package notify_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/manager/notify"
)

func TestNothingIsSentUntilItsOriginIsAllowed(t *testing.T) {
	f := newFixture(t)
	events, chat := f.webhook("events", nil), f.slack("chat", nil)
	allowed := f.notifier.Origins
	f.notifier.Origins = nil
	for _, recipient := range f.Cluster.Gate[0].Notify {
		if err := f.notifier.Check(t.Context(), "shop", recipient); !errors.Is(err, notify.ErrNotAllowed) || strings.Contains(err.Error(), chat.URL) {
			t.Errorf("%s: %v", recipient.Name, err)
		}
	}
	f.ask("o1")
	for want := range 2 {
		f.flush()
		events.want(t, want)
		chat.want(t, want)
		f.notifier.Origins = allowed
		f.Clock.Advance(time.Minute)
	}
}

func TestOriginsAreExact(t *testing.T) {
	var origins notify.Origins
	must(t, origins.Set("https://Hooks.example:443/"))
	for address, want := range map[string]bool{
		"https://hooks.example/a?b": true, "http://hooks.example": false, "https://hooks.example:8443": false, "https://a.hooks.example": false,
		"https://hooks.example.other.example": false, "https://hooks.example@other.example": false, "hooks.example": false,
	} {
		if err := origins.Check(address); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, bad := range []string{"", "*", "hooks.example", "https://*.example", "https://hooks.example/services", "https://a.example,b.example"} {
		if origins.Set(bad) == nil {
			t.Errorf("%q was taken for an origin", bad)
		}
	}
}

func TestASecretOfTheWrongFormIsNamedAndNotQuoted(t *testing.T) {
	f := newFixture(t)
	f.webhook("events", nil)
	f.slack("chat", nil)
	for _, value := range []string{strings.TrimPrefix(signingKey, "whsec_"), "whsec_c2hvcnQ=", "whsec_not base64", "https://user:password@hooks.example"} {
		f.secrets["key"], f.secrets["chat"] = value, value
		for _, recipient := range f.Cluster.Gate[0].Notify {
			err := f.notifier.Check(t.Context(), "shop", recipient)
			if err == nil || !strings.Contains(err.Error(), "the Secret hooks must hold") || strings.Contains(err.Error(), value) {
				t.Errorf("%s with %q: %v", recipient.Name, value, err)
			}
		}
	}
}
