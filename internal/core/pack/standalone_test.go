package pack_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestAStandInIsClearedForEveryClass(t *testing.T) {
	desk := packtest.Desk(t)
	desk.Pack.DataFlow = []spec.Clearance{
		{Class: "INTERNAL", Regions: []string{"eu", "in"}}, {Class: "RESTRICTED", Regions: []string{"in"}, Recipients: []string{"shop"}},
	}
	p, _ := desk.Load(t)
	if got := pack.Standalone(p).Tool("money.refund").Capability.Spec.Destination; got != (spec.Destination{Recipient: "shop", Region: "in"}) {
		t.Errorf("its destination is %+v", got)
	}
}
