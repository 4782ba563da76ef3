// Package versions keeps track of the content that each version of a directory's packs and Capabilities has had, and
// raises the versions of those that were edited since.
package versions

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/pack"
)

// LockFile has an extension that kubectl apply passes over.
const LockFile = "versions.lock"

const lockHeader = "# The content of each version, so that kubectl writ bump can tell what was edited. Commit this file.\n"

const (
	kindPack       = "ContextPack"
	kindCapability = "Capability"
)

// Entry is one content of a pack or Capability, with the object that held it.
type Entry struct {
	Kind, Namespace, Name string
	spec.Version
}

// EntryOf returns false for an object that is neither a ContextPack nor a Capability, or whose spec has no digest.
func EntryOf(o manifest.Object) (Entry, bool) {
	entry := Entry{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
	var err error
	switch {
	case o.Capability != nil:
		entry.ID, entry.Version.Version = o.Capability.ID, o.Capability.Version
		entry.Digest, err = pack.CapabilityDigest(o.Capability.Definition)
	case o.Pack != nil && !o.Bare:
		entry.ID, entry.Version.Version = o.PackVersion()
		entry.Digest, err = pack.Digest(*o.Pack)
	default:
		return entry, false
	}
	return entry, err == nil
}

func (e Entry) sameID(other Entry) bool {
	return e.Kind == other.Kind && e.ID == other.ID && mayShare(e.Namespace, other.Namespace)
}

func (e Entry) sameVersion(other Entry) bool {
	return e.sameID(other) && e.Version.Version == other.Version.Version
}

// mayShare allows for objects that get their namespace when applied.
func mayShare(a, b string) bool { return a == b || a == "" || b == "" }

// Entries are versions that are known from one source.
type Entries []Entry

// EntriesOf returns the entries of the packs and Capabilities among some objects.
func EntriesOf(objects []manifest.Object) (entries Entries) {
	for _, object := range objects {
		if entry, ok := EntryOf(object); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (entries Entries) where(keep func(Entry) bool) (kept Entries) {
	for _, entry := range entries {
		if keep(entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// With returns the entries with one more, in place of any of the same version.
func (entries Entries) With(entry Entry) Entries {
	return append(entries.where(func(other Entry) bool { return !entry.sameVersion(other) || other.Namespace != entry.Namespace }), entry)
}

// highest returns the highest version that has the id of an entry, or "".
func (entries Entries) highest(of Entry) (version string) {
	for _, entry := range entries.where(of.sameID) {
		if version == "" || Compare(entry.Version.Version, version) > 0 {
			version = entry.Version.Version
		}
	}
	return version
}

// ReadLock returns what a directory's lock file records, which is nothing if it has none.
func ReadLock(dir string) (Entries, error) {
	path := filepath.Join(dir, LockFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := parseLock(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

func parseLock(data []byte) (entries Entries, err error) {
	if data, err = manifest.ReadText(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(data), "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		version, err := spec.Ref(fields[len(fields)-1]).Parse()
		if len(fields) != 3 || err != nil || version.Digest == "" || (fields[0] != kindPack && fields[0] != kindCapability) {
			return nil, fmt.Errorf("line %d is not KIND NAME ID@VERSION@DIGEST; remove it, but keep both sides of a merge", i+1)
		}
		entry := Entry{Kind: fields[0], Name: fields[1], Version: version}
		if namespace, name, ok := strings.Cut(entry.Name, "/"); ok && namespace != "" && name != "" {
			entry.Namespace, entry.Name = namespace, name
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// Format returns the text of a lock file.
func (entries Entries) Format() string {
	lines := []string{lockHeader}
	for _, e := range slices.SortedFunc(slices.Values(entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID), Compare(a.Version.Version, b.Version.Version),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Name, b.Name))
	}) {
		if e.Namespace != "" {
			e.Name = e.Namespace + "/" + e.Name
		}
		lines = append(lines, fmt.Sprintf("%s %s %s\n", e.Kind, e.Name, e.Exact()))
	}
	return strings.Join(lines, "")
}

func numbersOf(version string) []int {
	n := make([]int, 3)
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2]) // What is not a number counts as 0.
	return n
}

// Compare orders two versions.
func Compare(a, b string) int { return slices.Compare(numbersOf(a), numbersOf(b)) }

// Next returns the next minor version.
func Next(version string) string {
	n := numbersOf(version)
	return fmt.Sprintf("%d.%d.0", n[0], n[1]+1)
}

var versionSuffix = regexp.MustCompile(`([-.]v?)[0-9]+([-.])[0-9]+[-.][0-9]+$`)

// Rename returns the name for the object of a new version. One that was applied cannot change, so the name must.
func Rename(name, version string) string {
	parts := versionSuffix.FindStringSubmatch(name)
	if parts == nil {
		return name + "-" + version
	}
	return strings.TrimSuffix(name, parts[0]) + parts[1] + strings.ReplaceAll(version, ".", parts[2])
}
