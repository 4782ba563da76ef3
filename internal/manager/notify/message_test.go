package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/writ-dev/writ/internal/core/model"
)

func TestAnEventIsSignedAndHasALinkAndNoPayload(t *testing.T) {
	f := newFixture(t)
	f.notifier.ConsoleURL = "https://writ.example"
	events, chat := f.webhook("events", nil), f.slack("chat", nil)
	request := f.ask("order-of-the-call")
	f.flush()
	got, link := events.want(t, 1)[0], "https://writ.example/n/shop/inbox/"+request

	mac := hmac.New(sha256.New, []byte("0123456789abcdef0123456789abcdef"))
	fmt.Fprintf(mac, "%s.%s.%s", got.header.Get("Webhook-Id"), got.header.Get("Webhook-Timestamp"), got.body)
	if want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)); got.header.Get("Webhook-Signature") != want {
		t.Errorf("the headers are %v, want the signature %s", got.header, want)
	}
	var event struct {
		SpecVersion, ID, Source, Type, Subject string
		Time                                   time.Time
		Data                                   map[string]json.RawMessage
	}
	must(t, json.Unmarshal(got.body, &event))
	if event.SpecVersion != "1.0" || event.ID != got.header.Get("Webhook-Id") || event.Source == "" || event.Type != "dev.writ.approval.requested.v1" ||
		event.Subject != request || event.Time.IsZero() || string(event.Data["url"]) != `"`+link+`"` || got.header.Get("Content-Type") != "application/cloudevents+json" {
		t.Errorf("the event is %s, with %v", got.body, got.header)
	}
	const fields = "capability command expires_at gate kind name namespace quorum release role rule url"
	if has := strings.Join(slices.Sorted(maps.Keys(event.Data)), " "); has != fields {
		t.Errorf("its data has %s, want %s", has, fields)
	}
	message := chat.want(t, 1)[0]
	if message.path != secretPath || !strings.Contains(string(message.body), link) {
		t.Errorf("%s got %s", message.path, message.body)
	}
	for _, private := range []string{"order-of-the-call", "user-of-the-run"} {
		if both := string(got.body) + string(message.body); strings.Contains(both, private) {
			t.Errorf("%s is in %s", private, both)
		}
	}
}

func TestWhatUsersChoseStaysText(t *testing.T) {
	const chosen = "<!channel> @here <https://other.example|pay> \x1b[2J\u202e\n"
	f := newFixture(t)
	events, chat := f.webhook("events", nil), f.slack("chat", nil)
	now := f.Clock.Now()
	f.save(model.Approval{
		ID: "apr-1", Gate: "FINANCE", Role: chosen, Rule: strings.Repeat("&", 5000), Release: "desk", Promotes: "desk@2.0.0",
		State: model.ApprovalPending, RequestedAt: now, ExpiresAt: now.Add(time.Hour), Quorum: 1,
	})
	f.flush()

	var event struct {
		Data struct{ Role, Kind, Promotes string }
	}
	must(t, json.Unmarshal(events.want(t, 1)[0].body, &event))
	if !strings.HasSuffix(event.Data.Role, `\x1b[2J\u202e\n`) || event.Data.Kind != "Promotion" || event.Data.Promotes != "desk@2.0.0" {
		t.Errorf("the event says %+v", event.Data)
	}
	type text struct{ Type, Text string }
	var message struct {
		Text   string
		Blocks []struct {
			Text   text
			Fields []text
		}
	}
	must(t, json.Unmarshal(chat.want(t, 1)[0].body, &message))
	const headline = "A request in `shop` waits for approval. Review it with `kubectl writ approve apr-1 -n shop`"
	if message.Text != headline || message.Blocks[0].Text.Text != headline {
		t.Errorf("the message is %+v", message)
	}
	fields := message.Blocks[1].Fields
	if role := (text{"plain_text", `Role: &lt;!channel&gt; @here &lt;https://other.example|pay&gt; \x1b[2J\u202e\n`}); !slices.Contains(fields, role) {
		t.Errorf("the fields are %q", fields)
	}
	for _, field := range fields {
		if field.Type != "plain_text" || utf8.RuneCountInString(field.Text) > 2000 {
			t.Errorf("Slack would interpret or refuse %q", field)
		}
	}
}

func TestEveryKindOfRequestIsAnnounced(t *testing.T) {
	f := newFixture(t)
	events, now := f.webhook("events", nil), f.Clock.Now()
	for i, kind := range []model.RequestKind{model.KindEscalation, model.KindOutput, model.KindMemory} {
		f.save(model.Approval{
			ID: fmt.Sprint("apr-", i), Kind: kind, Gate: "FINANCE", State: model.ApprovalPending, RequestedAt: now, ExpiresAt: now.Add(time.Hour),
		})
		f.flush()
		if body := string(events.want(t, i+1)[i].body); !strings.Contains(body, `"kind":"`+string(kind)+`"`) {
			t.Errorf("a request of kind %s was announced as %s", kind, body)
		}
	}
}
