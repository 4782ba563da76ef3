package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
)

const (
	visa = "4111111111111111"
	card = "[REDACTED:credit_card]"
)

// redactor has the built-in detectors and the given rules.
func redactor(t rapid.TB, secrets []string, rules ...spec.Redaction) *Redactor {
	t.Helper()
	for _, name := range Builtins() {
		rules = append(rules, spec.Redaction{Name: name, Detector: name})
	}
	r, err := New(rules, secrets)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func redactText(t rapid.TB, r *Redactor, text string) string {
	t.Helper()
	result, err := r.Result(spec.Result{Value: json.RawMessage(quote(text))})
	if err != nil || json.Unmarshal(result.Value, &text) != nil {
		t.Fatalf("%q gave %s, %v", text, result.Value, err)
	}
	return text
}

func TestDetectors(t *testing.T) {
	r := redactor(t, nil)
	for text, want := range map[string]string{
		"paid with " + visa + ".":                     "paid with " + card + ".",
		"4111 1111 1111 1111 12/29":                   card + " 12/29",
		"2 x 5555-5555-5555-4444":                     "2 x " + card,
		"3782 822463 10005, 30569309025904":           card + ", " + card,
		"6011\u00a01111\u20131111 - 1117":             card,
		"card_" + visa + " 卡" + visa:                  "card_" + card + " 卡" + card,
		visa + " 2223003122003222":                    card + " " + card,
		`log: "a\n\u0034111111111111111"`:             `log: "a\n` + card + `"`,
		"/pay?n=4111%201111%201111%201111&a=%20":      "/pay?n=" + card + "&a=%20",
		"PAN:ABCDE1234F, abcpe1234f":                  "PAN:[REDACTED:pan], [REDACTED:pan]",
		"[REDACTED:pan]" + visa + "[REDACTED:secret]": "[REDACTED:pan]" + card + "[REDACTED:secret]",
	} {
		if got := redactText(t, r, text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestOrdinaryValuesPass(t *testing.T) {
	r := redactor(t, nil)
	for _, text := range []string{
		"4111111111111112", "9007199254740993", "1715785200006", "1715785200000000007", "20240515150008",
		"2024-05-15T15:00:00Z", "0." + visa, "a" + visa + "f", visa + "0000", "411111111111116",
		"41111111-1111-1111-a456-426614174000", "4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "+91 98765 43210",
		"XABCDE1234F", "ABCDE1234F1", "batch2024a", `C:\new\100%`,
	} {
		if got := redactText(t, r, text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// withCheckDigit is a second, table-driven Luhn.
func withCheckDigit(digits string) string {
	sum := 0
	for i := range digits {
		digit := int(digits[len(digits)-1-i] - '0')
		if i%2 == 0 {
			digit = []int{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}[digit]
		}
		sum += digit
	}
	return fmt.Sprint(digits, (10-sum%10)%10)
}

func TestAnyCardIsRemovedHoweverItIsWrapped(t *testing.T) {
	r := redactor(t, nil)
	wrappers := []func(string) string{
		quote, url.PathEscape,
		func(s string) string { return "see\n" + s + " now" },
		func(s string) string { return `{"a":[` + quote(s) + `]}` },
		func(s string) string { return `{` + quote(s) + `:1}` },
	}
	rapid.Check(t, func(t *rapid.T) {
		number := withCheckDigit(rapid.StringMatching(`(4[0-9]|5[1-5]|65)[0-9]{13}`).Draw(t, "number"))
		text := strings.Join([]string{number[:4], number[4:8], number[8:12], number[12:]},
			rapid.SampledFrom([]string{"", " ", "-"}).Draw(t, "separator"))
		want := "CARD"
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(wrappers)-1), 0, maxLayers).Draw(t, "wrappers") {
			text, want = wrappers[i](text), wrappers[i](want)
		}
		got := redactText(t, r, text)
		before, after, found := strings.Cut(got, card)
		wantBefore, wantAfter, _ := strings.Cut(want, "CARD")
		// The digits of a URL escape can by chance make a longer card number, and go with it.
		if !found || !strings.HasPrefix(wantBefore, before) || after != wantAfter ||
			strings.Trim(wantBefore[len(before):], "0123456789") != "" {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func TestSecrets(t *testing.T) {
	for _, secret := range []string{"sk_live/9f+3?>>~a b", `{"key":"hunter2hunter2"}`, "pässwörd%41\\n😀"} {
		r := redactor(t, []string{"", secret + "\n"})
		for _, form := range []string{
			secret, url.QueryEscape(secret), url.PathEscape(secret), url.QueryEscape(url.QueryEscape(secret)),
			base64.StdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)),
			url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(secret))),
		} {
			if got := redactText(t, r, form); got != "[REDACTED:secret]" {
				t.Errorf("%q became %q", form, got)
			}
		}
		for _, user := range []string{"a:", "ab:", "abc:"} {
			got := redactText(t, r, base64.StdEncoding.EncodeToString([]byte(user+secret+"!")))
			if rest := strings.Replace(got, "[REDACTED:secret]", "", 1); len(rest) > 12 {
				t.Errorf("%q after %q became %q", secret, user, got)
			}
		}
	}
}
