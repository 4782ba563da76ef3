package anchors_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/chain/anchors"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestAPatrolFindsANewLossAtOnceAndAnOldOneInTurn(t *testing.T) {
	t.Parallel()
	// One step covers 16 entries of the anchor chain. The first 20 runs are there before the first round.
	for lost, wantRounds := range map[int]int{0: 1, 19: 2, 20: 1} {
		desk := servicestest.New(t)
		patrol := &anchors.Patrol{Anchors: desk.Anchors, Steps: 1}
		var runs []string
		for i := range 21 {
			if i == 20 {
				must(0, patrol.Round(t.Context()))
			}
			runs = append(runs, desk.Open(fmt.Sprint("u", i)).Scope.RunID)
			must(0, desk.Anchors.Extend(t.Context()))
		}
		storetest.Alter(t, desk.Options.Options, `DELETE FROM entries WHERE chain = (SELECT id FROM chains WHERE name = '`+runs[lost]+`')`)
		for round := 1; round <= wantRounds; round++ {
			err := patrol.Round(t.Context())
			if _, found := errors.AsType[*record.TamperError](err); found != (round == wantRounds) {
				t.Errorf("with run %d lost, round %d gave %v", lost, round, err)
			}
		}
	}
}
