package ledger

import (
	"context"
	"slices"
	"strings"
)

// Releases returns, in order, the name of each of a tenant's Releases that has a history, deleted or not.
func (l *Ledger) Releases(ctx context.Context, tenant string) ([]string, error) {
	// The range lets the primary key find them. It is of letters only, since collations order punctuation differently.
	chains, err := view(ctx, l, func(tx *Tx) ([]string, error) {
		return all(tx, `SELECT chain FROM entries WHERE tenant = $1 AND chain > 'release' AND chain < 'releasf' AND seq = 1`,
			args{tenant}, func(chain *string) []any { return []any{chain} })
	})
	var names []string
	for _, chain := range chains {
		if name, ok := strings.CutPrefix(chain, historyChain("")); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}
