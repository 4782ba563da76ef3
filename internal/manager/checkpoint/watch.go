package checkpoint

import (
	"errors"

	"github.com/writ-dev/writ/internal/ledger"
)

// Watch asks whether the ledger has all that the checkpoint covers. Once that
// has been read, the function that it returns gives an error unless it has.
func (g *Guard) Watch(r ledger.Reader) func() error {
	if g == nil {
		return func() error { return nil }
	}
	known := g.known.Load()
	if known == nil {
		return func() error { return errors.New("the checkpoint has not been read yet") }
	}
	// A database can be restored under a running manager.
	var reaches bool
	r.Reaches(known.Head, &reaches)
	return func() error {
		if reaches && known.gap() == "" {
			return nil
		}
		return errBehind()
	}
}
