package pack

import (
	"fmt"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

func checkRecipients(faults *contract.Faults, recipients []spec.Recipient) {
	names := uniqueIDs{}
	checkRef := func(path string, ref spec.SecretKeyRef) {
		if ref.Name == "" || ref.Key == "" {
			faults.Addf(path, "needs both name and key")
		}
	}
	for i, recipient := range recipients {
		path := fmt.Sprintf("notify[%d]", i)
		names.add(faults, path+".name", recipient.Name)
		switch {
		case (recipient.Webhook == nil) == (recipient.Slack == nil):
			faults.Addf(path, "needs exactly one of webhook and slack")
		case recipient.Webhook != nil:
			checkURL(faults, path+".webhook.url", recipient.Webhook.URL)
			checkRef(path+".webhook.keySecretRef", recipient.Webhook.KeySecretRef)
		default:
			checkRef(path+".slack.urlSecretRef", recipient.Slack.URLSecretRef)
		}
	}
}
