package export_test

import (
	"encoding/json"
	"testing"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/manager/erasure"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAPackWithMemoriesVerifiesAndReplays(t *testing.T) {
	desk := servicestest.New(t, packtest.Remembering()...)
	keys, first := desk.Keys.Public(), desk.Open("u1")
	must(first.Try(first.Request("orders.get", `{"order":"o1"}`), servicestest.Answered(`{"customer":"c1","channel":"post"}`)))
	proposal := uplink.Posted{Scope: first.Scope, Body: json.RawMessage(`{"predicate":"channel","value":"post","confidence":1}`)}
	learned := must(desk.Sessions.Post(t.Context(), desk.Gateway, desk.Memories.RememberTool(), proposal)).(memories.Remembered)
	desk.Open("u1").Look("o2")
	wantReplays(t, must(exportPack(t, desk, export.Payloads, audit.Filter{})), keys, audit.Selection{}, replay.Equal, 4)

	_, err := desk.Erasure.DeleteMemory(t.Context(), erasure.MemoryChange{Tenant: desk.Gateway.Tenant, Memory: learned.Memory, By: "privacy", Reason: "asked"})
	pack := must(exportPack(t, desk, export.Payloads, audit.Filter{}))
	if counts := must(verify(pack, keys)); err != nil || counts.Erased != 2 {
		t.Errorf("got %+v (%v), want the value and one copy erased", counts, err)
	}
	if found := must(replays(t, pack, keys, audit.Selection{})); found[replay.Equal] != 2 || found[replay.Incomplete] != 2 {
		t.Errorf("got %v, want only the run that recalled it incomplete", found)
	}
	candidate := audit.Candidate{Pack: packtest.Pin(t, packtest.Remembering()...).Pack}
	if found, _, err := reader(pack, keys).WhatIf(t.Context(), audit.Selection{}, candidate, func(audit.Counts) {}); err != nil || found.Calls != 2 || found.Missing != 0 {
		t.Errorf("a candidate is judged on %s (%v), want both calls", found.Summary(), err)
	}
}
