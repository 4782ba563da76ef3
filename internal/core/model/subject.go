package model

import (
	"maps"
	"slices"
	"strings"
	"time"
)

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

// With returns both sets of subjects; on a type that both name, other wins.
func (s Subjects) With(other Subjects) Subjects {
	if len(other) == 0 {
		return s
	}
	joined := make(Subjects, len(s)+len(other))
	maps.Copy(joined, s)
	maps.Copy(joined, other)
	return joined
}

// Shared returns the subjects that both name, and none if they disagree on any type.
func (s Subjects) Shared(other Subjects) Subjects {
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

// Disagree reports whether a and b name different ids for the same type.
func Disagree(a, b Subjects) bool {
	for kind, id := range a {
		if other, named := b[kind]; named && other != id {
			return true
		}
	}
	return false
}

// SubjectState is what a whole namespace knows of a subject.
type SubjectState struct {
	// Version rises with each write that is not proven not_applied.
	Version   int64     `json:"version"`
	ChangedAt time.Time `json:"changed_at,omitzero"`
}
