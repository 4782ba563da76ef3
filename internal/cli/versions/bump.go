package versions

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

// Request asks to raise the versions of what was edited in a directory.
type Request struct {
	Dir       string
	Recursive bool
	// Objects are those of the directory's files. None may have faults.
	Objects []manifest.Object
	// Generated is what import last wrote there, if anything.
	Generated Entries
	// Candidate moves spec.candidate, whatever a Release says of promotion.
	Candidate bool
	// RecordOnly takes every object for unedited.
	RecordOnly bool
}

// Plan is what a Request comes to. Nothing has been written yet.
type Plan struct {
	Changes []Change
	Pins    []PinChange
	// Guessed is set if nothing said what the versions had held, so that all were raised.
	Guessed bool
	// Files has the new content of each file, by path.
	Files map[string][]byte
}

// Change is an object that was raised, renamed, or only recorded. In the last case, From and To are equal.
type Change struct{ From, To Entry }

// PinChange is a field of a Release that gets a new pin.
type PinChange struct {
	Release manifest.Object
	Field   string
}

type bumper struct {
	Request
	Plan
	lock Entries
	// sources say what each version has held, most reliable first. Each is read only when those before it do not know.
	sources []func() Entries
	// current are the versions in the files, after the changes so far.
	current Entries
	editors map[string]*manifest.Editor
}

// Bump works out the new versions, names and pins.
func Bump(ctx context.Context, request Request) (*Plan, error) {
	lock, err := ReadLock(request.Dir)
	if err != nil {
		return nil, err
	}
	b := &bumper{Request: request, lock: lock, current: EntriesOf(request.Objects), editors: map[string]*manifest.Editor{}}
	if len(b.current) == 0 {
		return nil, fmt.Errorf("%s holds no ContextPack or Capability; name the directory that does, or add -R", request.Dir)
	}
	history := sync.OnceValue(func() Entries { return committed(ctx, request.Dir, request.Recursive) })
	b.sources = []func() Entries{func() Entries { return lock }, b.pinned, history, b.generated(history)}
	b.Guessed = !request.RecordOnly && len(lock)+len(request.Generated) == 0 && len(b.pinned()) == 0 && len(history()) == 0
	for _, object := range request.Objects {
		if err := b.bump(object); err != nil {
			return nil, fmt.Errorf("%s: %w", object, err)
		}
	}
	for _, object := range request.Objects {
		if object.Release == nil || request.RecordOnly {
			continue
		}
		if err := b.movePin(object); err != nil {
			return nil, fmt.Errorf("%s: %w", object, err)
		}
	}
	return &b.Plan, b.collectFiles()
}

// pinned returns the versions whose digests a Release gives.
func (b *bumper) pinned() (entries Entries) {
	for _, object := range b.Objects {
		if object.Release == nil {
			continue
		}
		for _, pin := range []*spec.Pin{&object.Release.Active, object.Release.Candidate} {
			for _, ref := range refsOf(pin, object.Namespace) {
				if ref.Digest != "" {
					entries = append(entries, ref.Entry)
				}
			}
		}
	}
	return entries
}

// generated leaves out the ids that were ever recorded, since import's copy does not say which version it was.
func (b *bumper) generated(history func() Entries) func() Entries {
	lock := b.lock
	return func() Entries {
		known := slices.Concat(lock, history())
		return b.Generated.where(func(entry Entry) bool { return !slices.ContainsFunc(known, entry.sameID) })
	}
}

// isEdited reports whether a version has held other content. It also returns the versions of the id that it came across.
func (b *bumper) isEdited(entry Entry) (edited bool, known Entries) {
	for _, source := range b.sources {
		known = append(known, source().where(entry.sameID)...)
		if held := known.where(entry.sameVersion); len(held) > 0 {
			return slices.ContainsFunc(held, func(other Entry) bool { return other.Digest != entry.Digest }), known
		}
	}
	return b.Guessed, known
}

func (b *bumper) bump(object manifest.Object) (err error) {
	from, ok := EntryOf(object)
	if !ok {
		return nil
	}
	to := from
	if !b.RecordOnly {
		if to, err = b.raise(object, from); err != nil {
			return err
		}
	}
	if to == from && slices.Contains(b.lock, from) {
		return nil
	}
	b.Changes, b.lock = append(b.Changes, Change{from, to}), b.lock.With(to)
	b.current[slices.Index(b.current, from)] = to
	return nil
}

// raise gives an edited object a new version, and a new name to any object whose name an older version has had.
func (b *bumper) raise(object manifest.Object, from Entry) (Entry, error) {
	edited, known := b.isEdited(from)
	to := from
	if edited {
		to.Version.Version = Next(slices.Concat(known, b.lock, b.current).highest(from))
	} else if !slices.ContainsFunc(known, func(old Entry) bool { return old.Name == from.Name && !old.sameVersion(from) }) ||
		slices.Contains(known, from) {
		return from, nil
	}
	to.Name = Rename(from.Name, to.Version.Version)
	raised, err := object.WithVersion(to.Version.Version)
	if err != nil {
		return to, err
	}
	raised.Name = to.Name
	to, _ = EntryOf(raised)
	editor, err := b.editor(object.File)
	if err != nil {
		return to, err
	}
	return to, editor.SetVersion(object, to.Name, to.Version.Version)
}

func (b *bumper) editor(path string) (*manifest.Editor, error) {
	if b.editors[path] != nil {
		return b.editors[path], nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		b.editors[path], err = manifest.NewEditor(path, data)
	}
	return b.editors[path], err
}

func (b *bumper) collectFiles() error {
	b.Files = map[string][]byte{}
	for path, editor := range b.editors {
		content, objects, err := editor.Result()
		if err != nil {
			return err
		}
		// An alias or a merge key can carry an edit to other fields.
		for _, entry := range EntriesOf(objects) {
			if !slices.Contains(b.current, entry) {
				return fmt.Errorf("%s: a YAML alias shares the version or name of %s with another field; write it out", path, entry.ID)
			}
		}
		b.Files[path] = content
	}
	if len(b.Changes) > 0 {
		b.Files[filepath.Join(b.Dir, LockFile)] = []byte(b.lock.Format())
	}
	return nil
}
