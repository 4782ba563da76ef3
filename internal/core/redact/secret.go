package redact

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

// secretParts returns what an upstream may echo of credentials that start with a scheme or a cookie's name, such as
// "Token abc" and "session=abc".
func secretParts(secrets []string) (parts []string) {
	const minLength = 6 // Less would match ordinary text.
	for _, secret := range secrets {
		for cookie := range strings.SplitSeq(secret, ";") {
			_, value, _ := strings.Cut(cookie, "=")
			parts = append(parts, value)
		}
		words := strings.Fields(secret)
		if len(words) < 2 {
			continue
		}
		token := words[len(words)-1]
		parts = append(parts, token)
		if strings.EqualFold(words[0], "Basic") {
			parts = append(parts, basicParts(token)...)
		}
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(strings.TrimSpace(part)) < minLength })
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

// toolListing removes only credentials from a drifted tool's schemas, since the other redactions are for results. A
// schema is dropped if that fails.
func (r *Redactor) toolListing(listing spec.ToolListing) *spec.ToolListing {
	for _, schema := range []*json.RawMessage{&listing.InputSchema, &listing.OutputSchema} {
		if len(*schema) > 0 {
			redacted, _ := r.secretsOnly.Result(spec.Result{Value: *schema})
			*schema = redacted.Value
		}
	}
	return &listing
}

// holdsSecret reports whether a credential is in a text, in any form.
func (r *Redactor) holdsSecret(text string) bool {
	return r.secretsOnly != nil && slices.ContainsFunc(r.secretsOnly.detectors, func(d detector) bool { return len(d.find(text)) > 0 })
}

// message redacts a problem's text. The text may quote an upstream and be truncated, possibly in the middle of a
// credential.
func (p *pass) message(text string) string {
	const minLength = 12 // Less would match ordinary words.
	text = p.text(text, scope{literals: true})
	var spans []span
	for _, secret := range p.secrets {
		if len(secret) <= minLength {
			continue
		}
		for _, found := range occurrences(text, secret[:minLength]) {
			for found.end < len(text) && strings.HasPrefix(secret[found.end-found.start:], text[found.end:found.end+1]) {
				found.end++
			}
			spans = append(spans, span{found.start, found.end, secretName})
		}
	}
	return p.cut(text, merge(spans))
}
