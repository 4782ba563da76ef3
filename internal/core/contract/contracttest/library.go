package contracttest

import (
	"embed"
	"testing"
)

//go:embed library
var library embed.FS

// Library returns a document of a small workflow in which a library waives
// fines: pack.json, request.json, run-context.json or deps.json. The compiler's
// golden hash is made from them, so they must not change.
func Library(t testing.TB, name string) []byte {
	t.Helper()
	data, err := library.ReadFile("library/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
