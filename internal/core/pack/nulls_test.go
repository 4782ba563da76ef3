package pack_test

import (
	"encoding/json"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func lastApplied(schema string) map[string]string {
	return map[string]string{"kubectl.kubernetes.io/last-applied-configuration": `{"spec":{"inputSchema":` + schema + `}}`}
}

func TestASchemaIsTheSameHoweverItIsApplied(t *testing.T) {
	const (
		written = `{"type":"object","description":null,"required":null,"properties":{"a":{"const":null},"b":{"enum":[{"x":null}],"default":null},"default":null}}`
		pruned  = `{"type":"object","properties":{"a":{},"b":{"enum":[{}]}}}`
		want    = `{"properties":{"a":{"const":null},"b":{"default":null,"enum":[{"x":null}]}},"type":"object"}`
	)
	load := func(stored string, annotations map[string]string) string {
		d := packtest.Desk(t).Capabilities[0]
		d.InputSchema, d.HTTP = []byte(stored), &spec.HTTPOperation{Method: "GET", Path: "/"}
		capability, faults := pack.LoadCapability(pack.AsWritten(d, annotations))
		if len(faults) > 0 {
			t.Fatal(faults)
		}
		if d.InputSchema = []byte(pruned); capability.HasSchemasOf(d) {
			t.Errorf("%s counts as %s", capability.Spec.InputSchema, pruned)
		}
		text, _ := canon.Marshal(capability.Spec.InputSchema)
		return string(text)
	}
	if serverSide, clientSide := load(written, nil), load(pruned, lastApplied(written)); serverSide != want || clientSide != want {
		t.Errorf("got %s and %s, want %s", serverSide, clientSide, want)
	}
	if got := load(`{"type":"object"}`, lastApplied(written)); got != `{"type":"object"}` {
		t.Errorf("an annotation that differs by more than nulls gave %s", got)
	}
}

func FuzzAnAnnotationNeverChangesADigest(f *testing.F) {
	f.Add(`{"const":null}`, `{}`)
	f.Add(`{"enum":[null]}`, `{"enum":[]}`)
	f.Fuzz(func(t *testing.T, written, stored string) {
		if !json.Valid([]byte(stored)) {
			return
		}
		d := spec.Definition{InputSchema: []byte(stored)}
		before, _ := pack.CapabilityDigest(d)
		if after, _ := pack.CapabilityDigest(pack.AsWritten(d, lastApplied(written))); after != before {
			t.Errorf("%s changed the digest of %s", written, stored)
		}
	})
}
