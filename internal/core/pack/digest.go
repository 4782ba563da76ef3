package pack

import (
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

// Digest identifies the content of a pack.
func Digest(s spec.Pack) (string, error) { return digestStored(s) }

// CapabilityDigest identifies the immutable content of a Capability.
func CapabilityDigest(d spec.Definition) (string, error) { return digestStored(d) }

func digestStored(v any) (string, error) {
	stored, err := asStored(v)
	if err != nil {
		return "", err
	}
	return canon.Digest(json.RawMessage(stored))
}

// asStored returns a spec as canonical JSON without null members. kubectl
// apply drops those on the way in, and a file must mean the same, and have the
// same digest, however it reaches the cluster.
func asStored(v any) ([]byte, error) {
	encoded, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	value, err := canon.Decode(encoded)
	if err != nil {
		return nil, err
	}
	dropNullMembers(value)
	return canon.Marshal(value)
}

func dropNullMembers(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropNullMembers(item)
		}
	case map[string]any:
		for key, member := range value {
			if member == nil {
				delete(value, key)
			}
			dropNullMembers(member)
		}
	}
}
