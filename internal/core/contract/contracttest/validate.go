// Package contracttest checks documents against the published ContextOS schemas.
package contracttest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ-dev/writ/internal/testshared"
)

const (
	baseURL = "https://contextosai.com/schemas/"
	suffix  = ".schema.json"
)

var compiled sync.Map

// Validate fails the test unless doc fits the named schema, such as
// "decision-record.v1". doc is JSON as []byte, or any value that marshals.
// Without the schemas the test is skipped.
func Validate(t testing.TB, schemaName string, doc any) {
	t.Helper()
	if err := Check(t, schemaName, doc); err != nil {
		t.Errorf("not a valid %s: %v", schemaName, err)
	}
}

// Check returns how doc breaks the named schema, or nil.
func Check(t testing.TB, schemaName string, doc any) error {
	t.Helper()
	data, ok := doc.([]byte)
	if !ok {
		var err error
		if data, err = json.Marshal(doc); err != nil {
			return err
		}
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return schema(t, schemaName).Validate(value)
}

func schema(t testing.TB, name string) *jsonschema.Schema {
	t.Helper()
	if known, ok := compiled.Load(name); ok {
		return known.(*jsonschema.Schema)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseLoader(directory(testshared.Path(t, "contract/schemas")))
	loaded, err := compiler.Compile(baseURL + name + suffix)
	if err != nil {
		t.Fatalf("load schema %s: %v", name, err)
	}
	compiled.Store(name, loaded)
	return loaded
}

// directory serves each schema's URL from the file of the same name.
type directory string

func (d directory) Load(url string) (any, error) {
	data, err := os.ReadFile(filepath.Join(string(d), filepath.Base(url)))
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}
