package authorize

import (
	"maps"
	"slices"
)

// EvidenceIndex holds one run's evidence in memory, by name and then by each of its Keys.
type EvidenceIndex map[string]map[string]Evidence

// Add keeps evidence wherever it is the newest of its name.
func (index EvidenceIndex) Add(e Evidence) {
	if index[e.Name] == nil {
		index[e.Name] = map[string]Evidence{}
	}
	for _, key := range e.Keys() {
		if e.Claim > index[e.Name][key].Claim {
			index[e.Name][key] = e
		}
	}
}

// Find answers Query.Evidence, in order of name and then of age.
func (index EvidenceIndex) Find(keys []string) []Evidence {
	var found []Evidence
	for _, name := range slices.Sorted(maps.Keys(index)) {
		first := len(found)
		for _, key := range keys {
			if e, held := index[name][key]; held {
				if i, present := slices.BinarySearchFunc(found[first:], e, byClaim); !present {
					found = slices.Insert(found, first+i, e)
				}
			}
		}
	}
	return found
}

func byClaim(a, b Evidence) int { return int(a.Claim - b.Claim) }
