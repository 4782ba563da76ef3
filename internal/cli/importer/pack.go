package importer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/cli/versions"
)

func (p *Plan) userPack() *document { return p.index[kindPack+" "+p.Settings.Name] }

// keepsDocument reports whether the directory's pack has a document that import wrote. Such a pack lists every tool,
// so import must go on merging into it.
func (p *Plan) keepsDocument() bool {
	user := p.userPack()
	return p.last.Objects[kindPack] != nil && user != nil && user.object.Pack != nil && len(user.object.Pack.Document) > 0
}

// updateShortPack writes a pack only on the first import. After that it is the user's. Its examples follow the first source.
func (p *Plan) updateShortPack(next *document, examples examples) error {
	if !p.isFirstSource() {
		p.next.Examples = p.last.Examples
		return nil
	}
	if p.next.Examples = &examples; p.First {
		return p.update(nil, next)
	}
	return p.refreshExamples()
}

// refreshExamples replaces the examples that are still as the last import wrote them. No other line of the pack changes,
// except that a new case needs a new version.
func (p *Plan) refreshExamples() error {
	user := p.userPack()
	if user == nil || p.last.Examples == nil {
		return nil
	}
	text, before, next := user.text, user.versioned(), p.next.Examples.parts()
	for i, old := range p.last.Examples.parts() {
		if old != "" {
			text = strings.Replace(text, "\n"+old, "\n"+next[i], 1)
		}
	}
	if err := user.setText(text); err != nil || jsonEqual(before, user.versioned()) {
		return err
	}
	change := Change{Action: "changed", Kind: kindPack, Details: []string{"~ spec.cases: the case that import wrote follows the tools"}}
	change.Name, change.From = user.identity()
	change.To = versions.Next(change.From)
	p.Changes = append(p.Changes, change)
	return user.setVersion(change.To)
}

// recordVersions returns the text of the lock that tells bump what each version holds. An edit of the user's that import
// has not given a new version stays unrecorded.
func (p *Plan) recordVersions() (string, error) {
	lock, err := versions.ReadLock(p.dir.path)
	if err != nil {
		return "", err
	}
	text, index := p.dir.before[versions.LockFile], indexDocuments(p.dir.documents)
	recorded := false
	for _, change := range p.Changes {
		if d := index[change.Kind+" "+change.Name]; d != nil && change.To != "" && change.To != change.From {
			if entry, ok := versions.EntryOf(d.object); ok {
				lock, recorded = lock.With(entry), true
			}
		}
	}
	if recorded {
		text = lock.Format()
	}
	return text, nil
}

// Generated returns what the last import into a directory wrote for some of its objects, under the versions that they have now.
func Generated(dir string, objects []manifest.Object) (entries versions.Entries, err error) {
	last, err := readLock(dir)
	if err != nil {
		return nil, err
	}
	bases := []json.RawMessage{last.Objects[kindPack]}
	for _, source := range last.sources() {
		for _, tool := range source.Tools {
			bases = append(bases, tool.Base)
		}
	}
	current := versions.EntriesOf(objects)
	for _, base := range bases {
		generated, err := manifest.Read(LockFile, strings.NewReader(string(base)))
		if err != nil {
			return nil, fmt.Errorf("%w; restore it", err)
		}
		for _, object := range generated {
			was, _ := versions.EntryOf(object)
			i := slices.IndexFunc(current, func(now versions.Entry) bool { return now.Kind == was.Kind && now.ID == was.ID })
			if i < 0 {
				continue
			}
			if object, err = object.WithVersion(current[i].Version.Version); err != nil {
				return nil, err
			}
			object.Name = current[i].Name
			entries = append(entries, versions.EntriesOf([]manifest.Object{object})...)
		}
	}
	return entries, nil
}
