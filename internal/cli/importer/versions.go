package importer

import (
	"fmt"
	"slices"
	"strings"
)

var versionPaths = map[string][]string{
	kindCapability: {"spec", "version"},
	kindPack:       {"spec", "document", "pack_meta", "pack_version"},
}

// identity returns the id and version of a pack or Capability, and the name of anything else.
func (d *document) identity() (id, version string) {
	switch {
	case d.object.Capability != nil:
		return d.object.Capability.ID, d.object.Capability.Version
	case d.object.Pack != nil && !d.object.Bare:
		meta := located{value: valueOf(find(d.node, "spec", "document", "pack_meta"))}
		return fmt.Sprint(meta.member("pack_id").value), fmt.Sprint(meta.member("pack_version").value)
	}
	return d.object.Name, ""
}

func (d *document) indexKey() string {
	id, _ := d.identity()
	return d.object.Kind + " " + id
}

func (d *document) isWrite() bool {
	return d.object.Capability != nil && d.object.Capability.Risk.IsWrite()
}

// versioned returns what may not change without a new version.
func (d *document) versioned() any {
	if d.object.Capability != nil {
		return d.object.Capability.Definition
	}
	return d.object.Pack
}

// indexDocuments finds objects by kind and identity. Of several versions, it takes the highest.
func indexDocuments(documents []*document) map[string]*document {
	index := map[string]*document{}
	for _, d := range documents {
		if d.node == nil {
			continue
		}
		if other := index[d.indexKey()]; other == nil || slices.Compare(d.versionNumbers(), other.versionNumbers()) > 0 {
			index[d.indexKey()] = d
		}
	}
	return index
}

func (d *document) versionNumbers() []int {
	_, version := d.identity()
	return numbersOf(version)
}

func numbersOf(version string) []int {
	n := make([]int, 3)
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2]) // What is not a number counts as 0.
	return n
}

func raise(version string) string {
	n := numbersOf(version)
	return fmt.Sprintf("%d.%d.0", n[0], n[1]+1)
}

// setVersion renames the object too, since the one that was applied cannot change.
func (d *document) setVersion(version string) error {
	id, old := d.identity()
	field, name := find(d.node, versionPaths[d.object.Kind]...), find(d.node, "metadata", "name")
	if field == nil || name == nil {
		return fmt.Errorf("%s: the version of %s comes from a YAML alias, so it cannot be raised; write it out", d.file, id)
	}
	field.Value, name.Value = version, strings.TrimSuffix(name.Value, "-"+old)+"-"+version
	return d.reformat()
}
