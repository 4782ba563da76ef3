package storage_test

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/manager/storage"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

func measure(t *testing.T, desk *servicestest.Desk) *storage.Report {
	t.Helper()
	must(0, desk.DB.CountUsage(t.Context()))
	must(0, desk.Storage.Refresh(t.Context()))
	return desk.Storage.Report()
}

// fill stores 2 MiB that cannot be compressed, about the order "large".
func fill(desk *servicestest.Desk) {
	agent, noise := desk.Open("u2"), make([]byte, 256<<10)
	for range 8 {
		must(rand.Read(noise))
		order := fmt.Sprintf(`{"customer":"c1","total":9000,"item":%q}`, base64.StdEncoding.EncodeToString(noise))
		agent.Call("orders.get", `{"order":"large"}`, order, spec.Allow)
	}
}

// claim returns a refund that may be sent, and has not settled.
func claim(t *testing.T, agent *servicestest.Agent) uplink.AuthorizeRequest {
	t.Helper()
	agent.Look("o1")
	request := agent.Request("money.refund", servicestest.RefundArgs("o1", 100, "k"))
	if must(agent.Calls.Authorize(t.Context(), agent.Gateway, request)).Dispatch == nil {
		t.Fatal("the refund was not claimed")
	}
	return request
}

// wantHeld checks that new work is held, and that a claimed write settles, a run closes and a stop is made all the same.
func wantHeld(t *testing.T, agent *servicestest.Agent, claimed uplink.AuthorizeRequest, code string) {
	t.Helper()
	ctx := t.Context()
	_, err := agent.Try(agent.Request("orders.get", `{"order":"o2"}`), servicestest.Answered(`{}`))
	servicestest.WantRefusal(t, err, code)
	_, err = agent.Runs.Open(ctx, agent.Gateway, uplink.OpenRequest{Scope: uplink.Scope{UserToken: agent.Token("u1")}})
	servicestest.WantRefusal(t, err, code)

	if must(agent.Calls.Authorize(ctx, agent.Gateway, claimed)).Dispatch == nil {
		t.Error("a gateway that asked again did not get its order")
	}
	settle := uplink.SettleRequest{Attempt: claimed.Attempt, Result: servicestest.Answered(`{"receipt":"r"}`)}
	if answer := must(agent.Calls.Settle(ctx, agent.Gateway, settle)); answer.Outcome != spec.Confirmed {
		t.Errorf("the claimed write settled as %s", answer.Outcome)
	}
	must(agent.Runs.Close(ctx, agent.Gateway, agent.Scope))
	must(agent.Stops.Stop(ctx, stops.Request{Tenant: agent.Gateway.Tenant, Scope: model.StopUser, Name: "u3", By: "admin"}))
}

func TestAtItsCapacityTheLedgerHoldsNewWorkUntilAnErasureMakesRoom(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	claimed := claim(t, agent)
	fill(desk)
	// A quarter of so small a capacity is the reserve.
	desk.Storage.Capacity = measure(t, desk).Used * 4 / 3
	measure(t, desk)
	wantHeld(t, agent, claimed, storage.CodeFull)

	desk.EraseSubject("order:large")
	measure(t, desk)
	desk.Pay("u1", "o3", 100, "after", spec.Allow)
}

func TestANamespaceAtItsQuotaIsHeldAloneUntilAnErasureMakesRoom(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Storage.Quota = 1 << 20
	agent := desk.Open("u1")
	claimed := claim(t, agent)
	fill(desk)
	if taken := measure(t, desk).Tenants[desk.Gateway.Tenant]; taken < 2<<20 || taken > 4<<20 {
		t.Errorf("2 MiB of results count as %d bytes", taken)
	}
	wantHeld(t, agent, claimed, quota.CodeLimitExceeded)
	if err := desk.Storage.Hold("another"); err != nil {
		t.Errorf("another namespace is held: %v", err)
	}

	desk.EraseSubject("order:large")
	measure(t, desk)
	desk.Pay("u1", "o3", 100, "after", spec.Allow)
}

func TestAManagerThatMeetsANewerSchemaStopsWriting(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	must(0, desk.DB.CheckSchema(t.Context()))
	storetest.Alter(t, desk.Options.Options, `INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)`)
	checked := desk.DB.CheckSchema(t.Context())
	_, called := agent.Try(agent.Request("orders.get", `{"order":"o1"}`), servicestest.Answered(`{}`))
	for what, err := range map[string]error{"the check": checked, "a call": called, "an update": desk.DB.CountUsage(t.Context())} {
		if !errors.Is(err, store.ErrNewerSchema) {
			t.Errorf("%s gave %v", what, err)
		}
	}
}
