package arch

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestLinksInTheDocsResolve(t *testing.T) {
	checkout := os.DirFS("../..")
	prose := func(page string) string {
		text, err := fs.ReadFile(checkout, page)
		if err != nil {
			t.Fatal(err)
		}
		return fencedCode.ReplaceAllString(string(text), "")
	}
	checked := 0
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/README.md"} {
		pages, err := fs.Glob(checkout, pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			for _, link := range linkTarget.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(page), ""), -1) {
				file, anchor, _ := strings.Cut(link[1], "#")
				if strings.Contains(file, ":") {
					continue
				}
				checked++
				target := page
				if file != "" {
					target = path.Join(path.Dir(page), file)
				}
				if _, err := fs.Stat(checkout, target); err != nil {
					t.Errorf("%s links to %s: %v", page, link[1], err)
				} else if anchor != "" && path.Ext(target) == ".md" && !anchorsIn(prose(target))[anchor] {
					t.Errorf("%s links to %s, and %s has no such heading", page, link[1], target)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no link in the docs")
	}
}

// anchorsIn returns the anchors that GitHub gives a page's headings.
func anchorsIn(text string) map[string]bool {
	anchors := map[string]bool{}
	for _, title := range heading.FindAllStringSubmatch(text, -1) {
		base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
		anchor := base
		for n := 1; anchors[anchor]; n++ {
			anchor = base + "-" + strconv.Itoa(n)
		}
		anchors[anchor] = true
	}
	return anchors
}
