package pack_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestFaultsOfMemoryNameTheirField(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"consent: token.verified", "consent: caller", "memory.consent"},
		{"consent: token.verified", "consent: evidence.order.open", "memory.consent"},
		{"consent: token.verified", "", "nothing shows consent"},
		{"pii_write_back_allowed: true", "pii_write_back_allowed: false", "pii_write_back_allowed is false"},
		{"reviewGate: FINANCE", "reviewGate: NOBODY", "memory.reviewGate"},
		{"reviewGate: FINANCE", "", "could never be promoted"},
		{"evidence.order.open.channel", "token.channel", "memory.predicates[0].verifiedBy"},
		{", customer: result.customer", "", "could never count"},
		{"name: shelf", "name: channel", "duplicate id"},
		{"name: shelf", `name: "a shelf"`, "memory.predicates[1].name"},
		{"tier: episodic", "tier: eternal", "memory.predicates[1].tier"},
		{"durable: 730d", "durable: for ever", "tier_ttls.durable"},
		{"durable: 730d", "durable: 65535d", "tier_ttls.durable"},
		{"[preference]", "[]", "write_classes_allowed"},
		{"subjects: {customer: token.customer}", "", "set runs.subjects"},
	} {
		_, faults := pack.Load(packtest.Desk(t, packtest.Remembering(c.from, c.to)...).Pack)
		if len(faults) == 0 || !strings.Contains(faults.Error(), c.want) {
			t.Errorf("with %q for %q, the faults are %v; want %q", c.to, c.from, faults, c.want)
		}
	}
}
