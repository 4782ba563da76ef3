package uri_test

import (
	"maps"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/uri"
)

func never(string) bool { return false }

var spellings = []struct{ template, written, canonical, sent string }{
	{"x://a/{id}", "X://a/%61b", "x://a/ab", "x://a/ab"},
	{"x://a/{id}", "x://a/é b", "x://a/%C3%A9%20b", "x://a/%C3%A9%20b"},
	{"x://a/{id}", "x://a/100%25", "x://a/100%25", "x://a/100%25"},
	{"x://{mail}/inbox", "x://bo@example.com/inbox", "x://bo%40example.com/inbox", "x://bo@example.com/inbox"},
	{"x://{a}:{b}", "x://1:2%3A3", "x://1:2%3A3", "x://1:2%3A3"},
	{"https://good.example:{port}/", "https://good.example:1@other.example/", "https://good.example:1%40other.example/",
		"https://good.example:1%40other.example/"},
	{"https://{host}/A", "https://Example.COM/A", "https://example.com/A", "https://example.com/A"},
	{"file://{+path}", "file:///a/C%23.md", "file:///a/C%23.md", "file:///a/C%23.md"},
	{"file:///{+path}", "file:///a%2Fb", "file:///a/b", "file:///a/b"},
	{"file:///{path*}", "file:///a/b", "file:///a/b", "file:///a/b"},
	{"get://{+url}", "get://https://a/b", "get://https%3A//a/b", "get://https://a/b"},
	{"repo://{name}/contents{/path*}", "repo://r/contents/a/b", "repo://r/contents/a/b", "repo://r/contents/a/b"},
	{"repo://{name}/contents{/path*}", "repo://r/contents", "repo://r/contents", "repo://r/contents"},
	{"x://s{?q,n}", "x://s?n=1&q=a%26b/c", "x://s?q=a%26b%2Fc&n=1", "x://s?q=a%26b%2Fc&n=1"},
	{"x://s{?q}{&n}", "x://s?n=1", "x://s?n=1", "x://s?n=1"},
	{"x://s?q={q}", "x://s?q=a+b", "x://s?q=a%2Bb", "x://s?q=a%2Bb"},
	{"x://s/{name}{.type}", "x://s/a.b.json", "x://s/a.b.json", "x://s/a.b.json"},
	{"x://s/{a,b}{;v}{#part}", "x://s/1,2;v=3#top", "x://s/1,2;v=3#top", "x://s/1,2;v=3#top"},
	{"x://{a}/b(1)", "x://1/b%281%29", "x://1/b(1)", "x://1/b(1)"},
}

func parse(t *testing.T, text string) *uri.Template {
	t.Helper()
	template, err := uri.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestEverySpellingOfAURIGivesOne(t *testing.T) {
	for _, c := range spellings {
		template := parse(t, c.template)
		values, fits := template.Match(c.written)
		canonical := template.Expand(values)
		again, _ := template.Match(canonical)
		sent := template.Respell(canonical, c.written)
		if !fits || canonical != c.canonical || sent != c.sent || !maps.Equal(values, again) {
			t.Errorf("%s by %s: got %q, %s and %s, want %s and %s", c.written, c.template, values, canonical, sent, c.canonical, c.sent)
		}
		if err := template.Check(values, never); err != nil {
			t.Errorf("%s by %s: %v", c.written, c.template, err)
		}
	}
	if values, _ := parse(t, "x://s/{name}{.type}").Match("x://s/a.b.json"); values["name"] != "a.b" || values["type"] != "json" {
		t.Errorf("got %q", values)
	}
}

func TestAURICannotLeaveItsTemplate(t *testing.T) {
	for text, uris := range map[string][]string{
		"file:///docs/{+path}": {
			"../a", "a/../../b", "%2e%2E/a", "a/..%2fb", "%252e%252e/a", `a\b`, "a%5Cb", "./a", "a//b", "/a", "a/", "..;/a", "..%20/a",
			"a?x", "a#x", "a%00", ".%09./a", "%c0%ae%c0%ae/a", "", strings.Repeat("a", uri.MaxBytes),
		},
		"x://docs/{id}":    {"a/b", "a%2Fb", "..", "a%252Fb"},
		"x://docs/.{id}/a": {"./a"},
		"x://docs/{?q}":    {"?q=1&q=2", "?other=1", "?q=../a", `?q=..\a`, "?q=1#x"},
	} {
		template := parse(t, text)
		prefix := text[:strings.Index(text, "{")]
		for _, rest := range uris {
			if values, fits := template.Match(prefix + rest); fits && template.Check(values, never) == nil {
				t.Errorf("%s fits %s, as %q", prefix+rest, text, values)
			}
		}
	}
}

func TestSomeTemplatesAreRefused(t *testing.T) {
	for _, text := range []string{"{uri}", "x://{a", "x://{a:3}", "x://{a}/{a}", "x://{}", "x://{=a}"} {
		if _, err := uri.Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.template, c.written)
	}
	f.Fuzz(func(t *testing.T, text, written string) {
		if template, err := uri.Parse(text); err == nil {
			values, _ := template.Match(written)
			_ = template.Check(values, never)
			template.Respell(template.Expand(values), written)
		}
		// What a server makes of the URI that it gets is what rules saw.
		template := parse(t, "file:///docs/{+path}")
		values, fits := template.Match("file:///docs/" + written)
		// A path may hold another URI, whose slashes Clean would join.
		if !fits || template.Check(values, never) != nil || strings.Contains(values["path"], "://") {
			return
		}
		sent := template.Respell(template.Expand(values), "file:///docs/"+written)
		if parsed, err := url.Parse(sent); err != nil || path.Clean(parsed.Path) != "/docs/"+values["path"] {
			t.Errorf("rules saw %q, and the server got %s: %v", values, sent, err)
		}
	})
}
