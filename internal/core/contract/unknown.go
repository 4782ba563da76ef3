package contract

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/writ-dev/writ/internal/core/canon"
)

// descriptive lists the parts of a pack in which a misspelt key does no harm: they decide no call, or do so only through
// required keys.
var descriptive = []string{"contract_meta", "pack_meta", "intelligence_refs", "business_context", "tone_and_comms"}

// UnknownKeys lists the keys that nothing reads, in the parts of a pack that decide calls. The published schema allows
// them, but a misspelt key would silently drop a rule. Keys that start with x- are left alone.
func UnknownKeys(raw []byte) Faults {
	value, _ := canon.Decode(raw)
	var r shapeReader
	r.read("", value, reflect.ValueOf(&Pack{}).Elem(), "")
	return r.unknown
}

// noteUnknown reports the members of an object for which its struct has no field.
func (r *shapeReader) noteUnknown(path string, others map[string]any, target reflect.Type) {
	if part, _, _ := strings.Cut(path, "."); slices.Contains(descriptive, part) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if !strings.HasPrefix(name, "x-") && (path != "" || name != "$schema") {
			r.unknown.Addf(join(path, name), "is not a known field; %s",
				Suggest(name, keysOf(target), "remove it, or start its name with x-"))
		}
	}
}

func keysOf(object reflect.Type) (keys []string) {
	for field := range object.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

// Suggest asks whether the known name closest to a misspelt one was meant. If none is close, it returns otherwise.
func Suggest(name string, known []string, otherwise string) string {
	const longest = 256
	plain := func(text string) string { return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(text)) }
	if name = plain(name); len(name) > longest {
		return otherwise
	}
	best := len(name)/3 + 1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(name, plain(candidate)); distance < best {
			best, otherwise = distance, fmt.Sprintf("did you mean %q?", candidate)
		}
	}
	return otherwise
}
