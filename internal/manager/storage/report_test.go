package storage

import (
	"testing"

	"github.com/writ-dev/writ/internal/store"
)

func TestLevels(t *testing.T) {
	const mi, volume = 1 << 20, 10240 << 20
	onVolume := func(files, reusable, free int64) store.Space {
		return store.Space{Files: files * mi, Reusable: reusable * mi, Volume: volume, Free: free * mi}
	}
	blocked, server, capacity := onVolume(9000, 8000, 60), store.Space{Files: volume}, Limits{Capacity: volume}
	blocked.Blocked = true
	for name, c := range map[string]struct {
		limits                Limits
		space                 store.Space
		usage                 store.Usage
		taken                 int64
		wantLedger, wantOwner Level
	}{
		"half full":                  {space: onVolume(5000, 0, 5240), taken: 5000},
		"four fifths full":           {space: onVolume(7900, 0, 2340), taken: 7900, wantLedger: Low},
		"one namespace nearly all":   {space: onVolume(8600, 0, 1640), taken: 8600, wantLedger: Low, wantOwner: Low},
		"one namespace all it may":   {space: onVolume(8900, 0, 1340), taken: 8900, wantLedger: Low, wantOwner: Full},
		"a small one beside it":      {space: onVolume(8900, 0, 1340), taken: 50, wantLedger: Low},
		"only the reserve is left":   {space: onVolume(9740, 0, 500), wantLedger: Full},
		"erasure freed pages":        {space: onVolume(9740, 5000, 500)},
		"others fill the volume":     {space: onVolume(10, 0, 900), wantLedger: Low},
		"free pages and no log":      {space: blocked, wantLedger: Full},
		"a capacity past the volume": {limits: Limits{Capacity: 9 * volume}, space: onVolume(9740, 0, 500), wantLedger: Full},
		"a server with no capacity":  {space: server, taken: 10240},
		"a server at its capacity":   {limits: capacity, space: server, wantLedger: Full},
		"a server after erasures":    {limits: capacity, space: server, usage: store.Usage{Files: volume, Freed: volume / 2}},
		"freed, and then vacuumed":   {limits: capacity, space: server, usage: store.Usage{Files: 2 * volume, Freed: volume}, wantLedger: Full},
		"a quota":                    {limits: Limits{Quota: 100 * mi}, space: server, taken: 100, wantOwner: Full},
	} {
		c.usage.Tenants = map[string]int64{"shop": c.taken * mi}
		r := newReport(c.limits, c.space, c.usage)
		if r.Level != c.wantLedger || r.LevelOf("shop") != c.wantOwner ||
			(r.Advice() == "") != (c.wantLedger == Enough) || (r.AdviceFor("shop") == "") != (c.wantOwner == Enough) {
			t.Errorf("%s: got %+v, and %d for the namespace; want %d and %d", name, r, r.LevelOf("shop"), c.wantLedger, c.wantOwner)
		}
	}
}
