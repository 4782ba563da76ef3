package manager

import (
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

func TestVerifySaysWhereTheLedgerEndsAndWhatItDidNotCheck(t *testing.T) {
	desk := servicestest.New(t)
	desk.Clock.Advance(time.Hour)
	desk.Open("u1").Look("o1")
	last := desk.Clock.Now().UTC().Format(time.RFC3339)
	desk.Clock.Advance(time.Hour)

	found, err := verify(t.Context(), desk.Ledger)
	for _, want := range []string{"entries verify", "ends at " + last, "Not checked: whether later records are missing", "kubectl writ verify"} {
		if err != nil || !strings.Contains(found.String(), want) {
			t.Errorf("got %q (%v), want it to say %q", found, err, want)
		}
	}
}
