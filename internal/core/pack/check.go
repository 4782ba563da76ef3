package pack

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

func checkVersion(faults *contract.Faults, v spec.Version, idPath, versionPath string) {
	const maxIDLength = 160
	if parsed, err := spec.Ref(v.ID + "@0.0.0").Parse(); err != nil || parsed.ID != v.ID || len(v.ID) > maxIDLength {
		faults.Addf(idPath, "%q cannot be pinned; use at most %d letters, digits and . _ : -", v.ID, maxIDLength)
	}
	if parsed, err := spec.Ref("id@" + v.Version).Parse(); err != nil || parsed.Version != v.Version {
		faults.Addf(versionPath, "%q cannot be pinned; write major.minor.patch, such as 1.0.0", v.Version)
	}
}

// uniqueIDs reports ids that are empty or given twice.
type uniqueIDs map[string]string

func (seen uniqueIDs) add(faults *contract.Faults, path, id string) bool {
	first, taken := seen[id]
	switch {
	case id == "":
		faults.Addf(path, "is empty; give it a name")
	case taken:
		faults.Addf(path, "duplicate id %q, first used at %s; rename one", id, first)
	default:
		seen[id] = path
		return true
	}
	return false
}

func checkDuration(faults *contract.Faults, path string, d spec.Duration) {
	if err := d.Validate(); err != nil {
		faults.Addf(path, "%v", err)
	}
}

func checkObject(faults *contract.Faults, path string, raw json.RawMessage) {
	if len(raw) > 0 && raw[0] != '{' {
		faults.Addf(path, "must be an object")
	}
}

func checkEnum[T ~string](faults *contract.Faults, path string, value T, allowed ...T) {
	if slices.Contains(allowed, value) {
		return
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	faults.Addf(path, "%q is not one of %s", string(value), strings.Join(names, ", "))
}

func checkOptionalEnum[T ~string](faults *contract.Faults, path string, value T, allowed ...T) {
	if value != "" {
		checkEnum(faults, path, value, allowed...)
	}
}
