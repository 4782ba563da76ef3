package manifest

import (
	"encoding/json"

	"github.com/writ-dev/writ/internal/core/canon"
)

// versionPaths are the fields that can hold the version of a pack or Capability.
var versionPaths = []string{"spec.version", "spec.document.pack_meta.pack_version"}

// PackVersion returns the id and version of a ContextPack of either form.
func (o Object) PackVersion() (id, version string) {
	var document struct {
		Meta struct {
			ID      string `json:"pack_id"`
			Version string `json:"pack_version"`
		} `json:"pack_meta"`
	}
	if json.Unmarshal(o.Pack.Document, &document) != nil {
		return o.Pack.ID, o.Pack.Version
	}
	return document.Meta.ID, document.Meta.Version
}

// WithVersion returns a copy of a ContextPack or Capability whose spec has another version.
func (o Object) WithVersion(version string) (Object, error) {
	if o.Capability != nil {
		o.Capability = new(*o.Capability)
		o.Capability.Version = version
		return o, nil
	}
	if o.Pack = new(*o.Pack); o.Pack.Version != "" {
		o.Pack.Version = version
	}
	if len(o.Pack.Document) == 0 {
		return o, nil
	}
	document, err := canon.Decode(o.Pack.Document)
	if err != nil {
		return o, err
	}
	found, _ := canon.Get(document, []string{"pack_meta"})
	if meta, ok := found.(map[string]any); ok {
		meta["pack_version"] = version
	}
	o.Pack.Document, err = canon.Marshal(document)
	return o, err
}
