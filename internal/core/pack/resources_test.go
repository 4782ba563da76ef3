package pack_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

func TestAGatesRecipientsAreChecked(t *testing.T) {
	ref := spec.SecretKeyRef{Name: "hooks", Key: "key"}
	slack, webhook := &spec.SlackWebhook{URLSecretRef: ref}, &spec.Webhook{URL: "https://hooks.example/writ", KeySecretRef: ref}
	for path, second := range map[string]spec.Recipient{
		"":                               {Name: "b", Webhook: webhook},
		"notify[1]":                      {Name: "b", Webhook: webhook, Slack: slack},
		"notify[1].name":                 {Name: "a", Webhook: webhook},
		"notify[1].webhook.url":          {Name: "b", Webhook: &spec.Webhook{URL: "https://hooks.example/?token=1", KeySecretRef: ref}},
		"notify[1].webhook.keySecretRef": {Name: "b", Webhook: &spec.Webhook{URL: webhook.URL}},
		"notify[1].slack.urlSecretRef":   {Name: "b", Slack: &spec.SlackWebhook{}},
	} {
		var got string
		for _, fault := range pack.CheckGate(spec.Gate{Role: "finance", Users: []string{"lead"}, Notify: []spec.Recipient{{Name: "a", Slack: slack}, second}}) {
			got += fault.Path
		}
		if got != path {
			t.Errorf("the faults are at %q, want %q", got, path)
		}
	}
}
