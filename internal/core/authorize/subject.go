package authorize

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/writ-dev/writ/internal/core/canon"
)

const maxSubjectID = 256

// Subjects maps each type of thing that something is about, such as "order", to its id.
type Subjects map[string]string

// IDs returns the subjects as type:id, sorted.
func (s Subjects) IDs() []string {
	var ids []string
	for kind, id := range s {
		ids = append(ids, kind+":"+id)
	}
	slices.Sort(ids)
	return ids
}

func (s Subjects) String() string { return strings.Join(s.IDs(), ", ") }

// with returns both sets of subjects; on a type that both name, other wins.
func (s Subjects) with(other Subjects) Subjects {
	if len(other) == 0 {
		return s
	}
	joined := make(Subjects, len(s)+len(other))
	maps.Copy(joined, s)
	maps.Copy(joined, other)
	return joined
}

// shared returns the subjects that both name, and none if they disagree on any type.
func (s Subjects) shared(other Subjects) Subjects {
	var shared Subjects
	for kind, id := range s {
		theirs, named := other[kind]
		if named && theirs != id {
			return nil
		}
		if named {
			if shared == nil {
				shared = Subjects{}
			}
			shared[kind] = id
		}
	}
	return shared
}

// subjectID turns a decoded value into an id. 881, 881.0 and "881" are one subject.
func subjectID(value any) (string, bool) {
	id, _ := value.(string)
	if number, ok := value.(json.Number); ok {
		encoded, _ := canon.Marshal(number)
		id = string(encoded)
	}
	return id, id != "" && len(id) <= maxSubjectID && !strings.ContainsFunc(id, unicode.IsControl)
}

// SubjectState is what a whole namespace knows of a subject.
type SubjectState struct {
	// Version rises with each write that is not proven not_applied.
	Version   int64     `json:"version"`
	ChangedAt time.Time `json:"changed_at,omitzero"`
}
