package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

// Locate returns the Location of a URL or a file, which is the same in every copy of the directory and holds no password.
func Locate(dir, source string) string {
	if address, err := url.Parse(source); err == nil && address.Host != "" {
		return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: strings.TrimSuffix(address.Path, "/")}).String()
	}
	from, errFrom := filepath.Abs(dir)
	file, errFile := filepath.Abs(source)
	if relative, err := filepath.Rel(from, file); errFrom == nil && errFile == nil && err == nil {
		source = relative
	}
	return filepath.ToSlash(source)
}

// Identifier works out which of a directory's sources an import means, or that it adds one.
type Identifier struct {
	dir   string
	flags Settings
	last  lock
	// named is set if --source was given.
	named bool
}

// NewIdentifier reads what a directory remembers. flags are the settings of the command line.
func NewIdentifier(dir string, flags Settings) (*Identifier, error) {
	last, err := readLock(dir)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(dir)
	i := &Identifier{dir: dir, flags: flags, last: last, named: flags.Source != ""}
	if i.flags.Name = cmp.Or(flags.Name, last.Settings.Name, filepath.Base(absolute)); flags.Source == i.flags.Name {
		i.flags.Source = ""
	}
	return i, err
}

// Recall returns the settings with which to read the source. They have those of an earlier import only if that is named,
// or was from the same place, so that one server never gets another's credential.
func (i *Identifier) Recall() (_ Settings, known bool) {
	here := slices.DeleteFunc(i.last.sources(), func(s lockedSource) bool {
		return (i.named && s.Settings.Source != i.flags.Source) || (!i.named && !s.isAt(i.flags))
	})
	if len(here) > 1 {
		here = slices.DeleteFunc(here, func(s lockedSource) bool { return s.Settings.URL != i.flags.URL })
	}
	if len(here) == 1 {
		return i.as(here[0]), true
	}
	return i.flags.Or(Settings{}.withRelease(i.last.Settings)), false
}

// Names lists the directory's sources.
func (i *Identifier) Names() (names []string) {
	for _, source := range i.last.sources() {
		names = append(names, source.Settings.SourceName())
	}
	return names
}

func (i *Identifier) as(source lockedSource) Settings {
	if last := source.Settings; (last.Stdio == nil) != (i.flags.Stdio == nil) {
		// How the server was reached no longer applies.
		source.Settings = Settings{Source: last.Source, Include: last.Include, Exclude: last.Exclude, Errors: last.Errors}.withRelease(last)
	}
	return i.flags.Or(source.Settings)
}

func (s lockedSource) isAt(flags Settings) bool {
	if flags.Stdio != nil || s.Settings.Stdio != nil {
		return flags.Stdio != nil && s.Settings.Stdio != nil && slices.Equal(flags.Stdio.Command, s.Settings.Stdio.Command)
	}
	if flags.Location == s.Settings.Location {
		return true
	}
	// An MCP server is also where its calls go.
	return s.Type == adapterMCP && slices.ContainsFunc(slices.Collect(maps.Values(s.capabilities())), func(c spec.Capability) bool {
		return c.Connection.URL == flags.URL || Locate("", c.Connection.URL) == flags.Location
	})
}

// Identify returns the settings of the import, now that the source's tools are known.
func (i *Identifier) Identify(source Source) (Settings, error) {
	if settings, known := i.Recall(); i.named || i.last.Type == "" || (known && i.flags.URL == "") {
		return settings, nil
	}
	byLikeness := map[likeness][]lockedSource{}
	best := unrelated
	for _, known := range i.last.sources() {
		found := i.compare(source, known)
		byLikeness[found], best = append(byLikeness[found], known), max(best, found)
	}
	name := i.newName(source)
	switch candidates := byLikeness[best]; {
	case best == unrelated:
		settings := i.flags.Or(Settings{}.withRelease(i.last.Settings))
		settings.Source = name
		return settings, nil
	case best > resembles && len(candidates) == 1:
		return i.as(candidates[0]), nil
	}
	var choices []string
	for _, known := range byLikeness[best] {
		choices = append(choices, "--source "+known.Settings.SourceName())
	}
	return Settings{}, fmt.Errorf("%s already holds a source with these tools, and it is not clear whether this is the same one\n"+
		"To update that, add %s\nTo add this beside it, give it a name of its own, such as --source %s",
		i.dir, strings.Join(choices, " or "), name)
}

// likeness says how sure it is that a source is one that the directory holds.
type likeness int

const (
	unrelated likeness = iota
	// resembles may be the same server at a new address, or a second one of its kind.
	resembles
	same
	// sameTarget is same, and calls would go where they did.
	sameTarget
)

func (i *Identifier) compare(source Source, known lockedSource) likeness {
	if known.Type != source.adapterType() {
		return unrelated
	}
	before, settings := known.capabilities(), i.flags
	// The remembered address is used if the flags give none, but then it shows nothing.
	borrowsURL := settings.URL == "" && known.Settings.URL != ""
	settings.URL = cmp.Or(settings.URL, known.Settings.URL)
	listed, described, keepsTarget := 0, 0, false
	for _, l := range source.listings() {
		last, had := before[l.key]
		if t := (&tool{listing: l}); had && source.define(t, settings) == nil {
			listed, keepsTarget = listed+1, keepsTarget || (t.Connection.URL == last.Connection.URL && settings.Stdio == nil)
			if t.Description == last.Description {
				described++
			}
		}
	}
	mostListed, mostDescribed := 2*listed > len(before), 2*described > len(before)
	switch isAt := known.isAt(i.flags); {
	case isAt && keepsTarget, mostListed && keepsTarget && (!borrowsURL || mostDescribed):
		return sameTarget
	// One port may be forwarded to one server after another.
	case isAt && (mostListed || i.flags.URL == "" || i.flags.URL == known.Settings.URL):
		return same
	case mostDescribed, mostListed && keepsTarget, isAt && listed > 0:
		return resembles
	case borrowsURL && i.movesPaths(source, known):
		return same
	}
	return unrelated
}

// movesPaths reports whether a document keeps at least half of a source's tool names, and gives no server for them.
// Without an address it cannot be a source of its own.
func (i *Identifier) movesPaths(source Source, known lockedSource) bool {
	kept := 0
	for _, t := range nameTools(source.listings(), nil) {
		if known.Tools[t.name].Base != nil && errors.Is(source.define(t, i.flags), errNoURL) {
			kept++
		}
	}
	return kept > 0 && 2*kept >= len(known.capabilities())
}

// newName returns a name that no source has, from the first word that seems to be this source's own.
func (i *Identifier) newName(source Source) string {
	name := strings.ToLower(source.adapterType())
	for _, word := range i.words() {
		if word = plainName(word); word != "" {
			name = word
			break
		}
	}
	taken := append(i.Names(), i.flags.Name)
	for n, stem := 2, name; slices.Contains(taken, name); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

func (i *Identifier) words() (words []string) {
	if stdio := i.flags.Stdio; stdio != nil {
		for _, argument := range stdio.Command {
			if !strings.HasPrefix(argument, "-") && argument != strings.ToUpper(argument) {
				words = append(words, pathWords(packageVersion.ReplaceAllString(argument, "$1"))...)
			}
		}
		return words
	}
	for _, location := range []string{i.flags.URL, i.flags.Location} {
		address, err := url.Parse(location)
		if err != nil {
			continue
		}
		if _, err := netip.ParseAddr(address.Hostname()); err != nil {
			words = append(words, strings.Split(address.Hostname(), ".")...)
		}
		words = append(words, pathWords(address.Path)...)
	}
	return words
}

// pathWords returns the last two parts of a path, the last first and without its extension.
func pathWords(text string) []string {
	dir, file := path.Split(filepath.ToSlash(text))
	return []string{strings.TrimSuffix(file, path.Ext(file)), path.Base(dir)}
}

var (
	packageVersion = regexp.MustCompile(`(.)(@|==|:)[^/]*$`)
	// commonWord matches what is in the addresses and commands of many sources.
	commonWord = regexp.MustCompile(`^(mcp|server|api|openapi|swagger|spec|www|localhost|index|main|stdio|dist|build|src|bin|usr|local|` +
		`env|run|exec|npx|bunx?|uvx?|pipx|node|deno|docker|podman|go|java|sh|bash|(python|v)?\d*)$`)
)

func plainName(text string) string {
	const longest = 20
	name := strings.Join(slices.DeleteFunc(strings.Split(manifest.ObjectName(text), "-"), commonWord.MatchString), "-")
	return strings.Trim(name[:min(len(name), longest)], "-")
}
