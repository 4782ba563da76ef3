package packtest

import (
	_ "embed" // For the fixture.

	"github.com/writ-dev/writ/internal/core/pack"
) // For the fixture.

//go:embed shop.yaml
var shop string

// ShopFixture returns a pack of CEL rules with its Capabilities, after edits like those of Desk.
func ShopFixture(t TB, edits ...string) Fixture {
	t.Helper()
	return read(t, shop, edits)
}

// Shop returns the pin of ShopFixture.
func Shop(t TB, edits ...string) *pack.Pin {
	t.Helper()
	return ShopFixture(t, edits...).Pin(t)
}
