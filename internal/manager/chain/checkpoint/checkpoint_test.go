package checkpoint

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/store"
)

func TestACheckpointFitsAConfigMapWithAnyNumberOfTenants(t *testing.T) {
	for _, c := range []struct{ tenants, each int }{{1, 5000}, {100, 100}, {maxIncomplete, 1}, {2 * maxIncomplete, 1}} {
		var full Checkpoint
		for i := range c.tenants * c.each {
			tenant, name := fmt.Sprintf("%036d", i%c.tenants), fmt.Sprint(i, strings.Repeat("<", 250))
			full.Stops = append(full.Stops, Stop{Stop: store.Stop{Tenant: tenant, Stop: model.Stop{Key: model.StopKey(model.StopUser, name)}}})
			full.Candidates = append(full.Candidates, store.Candidate{Tenant: tenant, Release: fmt.Sprint("release-", i)})
		}
		for i := range min(c.tenants, maxErasingTenants+1) {
			latest := slices.Repeat([][]byte{make([]byte, 100)}, c.each)
			full.Erasures = append(full.Erasures, Erasures{Tenant: fmt.Sprintf("%036d", i), Count: 1 << 30, Latest: latest})
		}
		full.Erasures = boundErasures(full.Erasures)
		bounded := full.bounded()
		encoded, err := json.Marshal(bounded)
		// The rest is for the signature, a gap's text, and the ConfigMap's metadata.
		if err != nil || len(encoded) > 1<<20-64<<10 {
			t.Errorf("%+v: the checkpoint has %d bytes (%v)", c, len(encoded), err)
		}
		listed := map[string]int{}
		for _, stop := range bounded.Stops {
			listed[stop.Tenant]++
		}
		for _, stop := range full.Stops[:c.tenants] {
			_, marked := slices.BinarySearch(bounded.Incomplete, stop.Tenant)
			if listed[stop.Tenant] < c.each && !marked && !slices.Equal(bounded.Incomplete, []string{everyTenant}) {
				t.Fatalf("%+v: stops of %s were left out, and nothing says so", c, stop.Tenant)
			}
		}
	}
}
