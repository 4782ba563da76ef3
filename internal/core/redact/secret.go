package redact

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

// sighting removes credentials alone from a drifted tool's schemas, which are no result.
// A schema from which they cannot be removed is left out.
func (r *Redactor) sighting(sighting spec.Sighting) *spec.Sighting {
	for _, schema := range []*json.RawMessage{&sighting.InputSchema, &sighting.OutputSchema} {
		if len(*schema) > 0 {
			redacted, _ := r.secretsAlone.Result(spec.Result{Value: *schema})
			*schema = redacted.Value
		}
	}
	return &sighting
}

// holdsSecret reports whether a credential is in a text, in any form.
func (r *Redactor) holdsSecret(text string) bool {
	return r.secretsAlone != nil && slices.ContainsFunc(r.secretsAlone.detectors, func(d detector) bool { return len(d.find(text)) > 0 })
}

// message redacts a problem's text. What that quotes of an upstream has been
// cut to length, perhaps in the middle of a credential.
func (p *pass) message(text string) string {
	const shortest = 12 // Less would match ordinary words.
	text = p.text(text, scope{literals: true})
	var spans []span
	for _, secret := range p.secrets {
		if len(secret) <= shortest {
			continue
		}
		for _, found := range occurrences(text, secret[:shortest]) {
			for found.end < len(text) && strings.HasPrefix(secret[found.end-found.start:], text[found.end:found.end+1]) {
				found.end++
			}
			spans = append(spans, span{found.start, found.end, secretName})
		}
	}
	return p.cut(text, merge(spans))
}
