package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

// LockFile is where a directory remembers its imports. It has an extension that kubectl apply passes over.
const LockFile = "import.lock"

// lock is what the last imports generated. Any difference between it and the files is an edit by the user.
// Its Settings, Type, Tools and Workload are those of the first source.
type lock struct {
	Settings Settings  `json:"settings"`
	Type     string    `json:"type"`
	Created  time.Time `json:"created"`
	// Objects holds by kind all that import merges into, and that belongs to no one source.
	Objects  map[string]json.RawMessage `json:"objects"`
	Tools    map[string]lockedTool      `json:"tools"`
	Workload map[string]json.RawMessage `json:"workload,omitempty"`
	// Examples are those of a pack in the short form.
	Examples *examples `json:"examples,omitempty"`
	// Others are the sources after the first.
	Others []lockedSource `json:"others,omitempty"`
}

// lockedSource is what was generated for one source.
type lockedSource struct {
	Settings Settings              `json:"settings"`
	Type     string                `json:"type"`
	Tools    map[string]lockedTool `json:"tools"`
	// Workload holds by kind the objects that run a stdio server.
	Workload map[string]json.RawMessage `json:"workload,omitempty"`
}

type lockedTool struct {
	Key      string          `json:"key"`
	Declared declaration     `json:"declared,omitempty"`
	Base     json.RawMessage `json:"base,omitempty"`
	// Retired is the last version of a tool that is gone, so that it gets a higher one if it comes back.
	Retired string `json:"retired,omitempty"`
	// Edits are what the user had changed in a tool that is gone, to remind them if it comes back.
	Edits []string `json:"edits,omitempty"`
}

// capability reports false for a tool that is gone.
func (t lockedTool) capability() (spec.Capability, bool) {
	var object struct{ Spec spec.Capability }
	err := json.Unmarshal(t.Base, &object)
	return object.Spec, err == nil
}

func definitionIn(base json.RawMessage) spec.Definition {
	capability, _ := lockedTool{Base: base}.capability()
	return capability.Definition
}

func readLock(dir string) (lock, error) {
	var last lock
	file, err := os.Open(filepath.Join(dir, LockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return last, nil
	} else if err != nil {
		return last, err
	}
	defer file.Close()
	text, err := manifest.ReadText(file)
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil {
		return last, fmt.Errorf("%s is damaged (%w); restore it, or import into another directory", file.Name(), err)
	}
	return last, nil
}

// sources returns all of them, each with the settings of the Release too.
func (l lock) sources() []lockedSource {
	if l.Type == "" {
		return nil
	}
	all := append([]lockedSource{{l.Settings, l.Type, l.Tools, l.Workload}}, l.Others...)
	for i := range all {
		all[i].Settings = all[i].Settings.withRelease(l.Settings)
	}
	return all
}

// source returns one with no Type if none has this Settings.Source.
func (l lock) source(name string) lockedSource {
	for _, source := range l.sources() {
		if source.Settings.Source == name {
			return source
		}
	}
	return lockedSource{Settings: Settings{}.withRelease(l.Settings)}
}

func (l lock) withFirst(source lockedSource) lock {
	l.Settings, l.Type, l.Tools, l.Workload, l.Others = source.Settings, source.Type, source.Tools, source.Workload, nil
	return l
}

// updated returns the lock after an import, which generated next for its one source.
func (l lock) updated(next lock) lock {
	all, imported := l.sources(), next.sources()[0]
	if i := slices.IndexFunc(all, func(s lockedSource) bool { return s.Settings.Source == imported.Settings.Source }); i >= 0 {
		all[i] = imported
	} else {
		all = append(all, imported)
	}
	all[0].Settings = all[0].Settings.withRelease(imported.Settings)
	next = next.withFirst(all[0])
	for _, other := range all[1:] {
		other.Settings = other.Settings.withRelease(Settings{Name: imported.Settings.Name})
		next.Others = append(next.Others, other)
	}
	return next
}

// Sources returns the settings of each source that has been imported into a directory.
func Sources(dir string) (settings []Settings, _ error) {
	last, err := readLock(dir)
	for _, source := range last.sources() {
		settings = append(settings, source.Settings)
	}
	return settings, err
}
