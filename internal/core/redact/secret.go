package redact

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

// secretParts returns what an upstream may echo of credentials that start with a scheme, such as "Token abc".
func secretParts(secrets []string) (parts []string) {
	const shortest = 6 // Less would match ordinary text.
	for _, secret := range secrets {
		words := strings.Fields(secret)
		if len(words) < 2 {
			continue
		}
		token := words[len(words)-1]
		if parts = append(parts, token); strings.EqualFold(words[0], "Basic") {
			parts = append(parts, basicParts(token)...)
		}
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(strings.TrimSpace(part)) < shortest })
}

// basicParts returns the pair that a Basic credential encodes, and its secret half.
func basicParts(token string) []string {
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "="))
	if err != nil {
		return nil
	}
	user, password, _ := strings.Cut(string(pair), ":")
	// Some services take a key as the user, with no password or a letter in its place.
	if len(password) <= 1 {
		return []string{string(pair), user}
	}
	return []string{string(pair), password}
}

// sighting removes credentials alone from a drifted tool's schemas, which are no result.
// A schema from which they cannot be removed is left out.
func (r *Redactor) sighting(sighting spec.ToolListing) *spec.ToolListing {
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
