package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// hint is a note about many tools at once. Its %s stands for the names that it is about.
type hint Note

var (
	hintFixed = hint{"fixed parameters", "the gateway sends %s, and the agent does not see them; " +
		"to change one, use --fixed NAME=VALUE, which sets http.fixed"}
	hintCredential = hint{"credentials", "%s is no argument, since the agent must not hold a credential; " +
		"only connection.credential is sent"}
	hintSlashes = hint{"slashes in paths", "a call is refused if it has a / in %s; " +
		"where a value such as kind/bug is right, use --slashes NAME or TOOL.NAME, which sets http.slashes"}
	hintRenamed  = hint{"argument names", "model APIs refuse some names, so the agent and your rules know %s"}
	hintScheme   = hint{"--url", "the document names no scheme, so calls go to %s; if the service speaks plain HTTP, say so with --url"}
	hintBasePath = hint{"--url", "has no path, but the document's server has %s; add it if the service expects it"}
	hintErrors   = hint{"errors inside a success", "results have the field %[1]s; " +
		"if false there means an error, say so with --errors result.%[1]s=false"}
)

func (t *tool) hint(h hint, name string) {
	if !slices.Contains(t.hints[h], name) {
		t.hints = withEntry(t.hints, h, append(t.hints[h], name))
	}
}

// addHints adds each hint once, for all the tools that are new.
func (p *Plan) addHints(tools []*tool) {
	const mostNames = 8
	for _, h := range []hint{hintBasePath, hintScheme, hintRenamed, hintCredential, hintFixed, hintSlashes, hintErrors} {
		counts := map[string]int{}
		for _, t := range tools {
			for _, name := range t.hints[h] {
				if p.last.Tools[t.name].Base == nil {
					counts[name]++
				}
			}
		}
		names := slices.Sorted(maps.Keys(counts))
		slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
		switch {
		case len(names) == 0:
			continue
		case h == hintErrors:
			names = names[:1]
		case len(names) > mostNames:
			names = append(names[:mostNames], fmt.Sprintf("and %d more", len(names)-mostNames))
		}
		p.note(h.About, fmt.Sprintf(h.Text, strings.Join(names, ", ")))
	}
}

// The flags whose values must each apply to some tool.
const flagFixed, flagSlashes = "--fixed ", "--slashes "

// fixedValue returns what --fixed gives for a parameter or a server's variable.
func (s Settings) fixedValue(name string) (string, bool) {
	for _, given := range slices.Backward(s.Fixed) {
		if key, value, found := strings.Cut(given, "="); found && key == name && name != "" {
			return value, true
		}
	}
	return "", false
}

// checkUsed refuses a value of --fixed or --slashes that has no effect, since it is probably misspelt.
func (s Settings) checkUsed(tools []*tool) error {
	check := func(flag, name, what string) error {
		if name == "" || slices.ContainsFunc(tools, func(t *tool) bool { return slices.Contains(t.used, flag+name) }) {
			return nil
		}
		return fmt.Errorf("%s%s: no imported operation has such %s; correct it, or clear the list with %s''", flag, name, what, flag)
	}
	for _, given := range s.Fixed {
		name, _, found := strings.Cut(given, "=")
		if given != "" && (!found || name == "") {
			return fmt.Errorf("--fixed %q: write NAME=VALUE", given)
		}
		if err := check(flagFixed, name, "a parameter or server variable"); err != nil {
			return err
		}
	}
	for _, name := range s.Slashes {
		if err := check(flagSlashes, name, "an argument in its path"); err != nil {
			return err
		}
	}
	return nil
}
