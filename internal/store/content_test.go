package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestErasingABaseLeavesTheEntriesThatWereLikeIt(t *testing.T) {
	f := newFixture(t)
	// Each of entries 3 to 5 is compressed against the one before.
	text := func(seq int64) string { return fmt.Sprint(strings.Repeat("what they share ", 1000), seq) }
	run := f.run("r1")
	f.update(func(tx *store.Tx) {
		for seq := int64(2); seq <= 5; seq++ {
			content := must(store.NewContentLike(must(tx.Entries().Base(run, seq-1)), record.KindLink, text(seq), text(seq)))
			must(0, tx.Runs().Append(run, content, authorize.Changes{}))
		}
	})
	storetest.Alter(t, f.options, `UPDATE entries SET seq = seq WHERE seq = 5 AND body_base = 1 AND payload_base = 1`)
	f.update(func(tx *store.Tx) { must(0, tx.Payloads().Delete(run, 3, 2)) })
	f.update(func(tx *store.Tx) {
		f.equal("remaining", field("Seq", must(tx.Payloads().Remaining(run))), "1 4 5")
		f.equal("their payloads", []string{payload(tx, run, 4), payload(tx, run, 5)}, []string{text(4), text(5)})
	})
	f.equal("entries", f.verify("r1"), 5)
}
