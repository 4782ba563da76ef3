package tasks_test

import (
	"context"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/uplink"
)

// waitAtReplica has gateways wait at another manager than the desk's. Each sends its reply, with its account as the Release.
func waitAtReplica(t *testing.T, desk *servicestest.Desk, accounts ...string) (replies <-chan uplink.Hello, stop func()) {
	t.Helper()
	idle, answered := desk.Replica().Idle, make(chan uplink.Hello, len(accounts))
	idle.Gateways.Period = 5 * time.Millisecond
	first, err := idle.Hello(t.Context(), desk.Gateway, uplink.HelloRequest{})
	if err != nil || first.Waited || first.Pin == "" {
		t.Fatalf("a first hello got %+v, %v", first, err)
	}
	ctx, stop := context.WithCancel(t.Context())
	for _, account := range accounts {
		gateway := sessions.Gateway{Workload: desk.Gateway.Workload}
		gateway.ServiceAccount = account
		go func() {
			hello, _ := idle.Hello(ctx, gateway, uplink.HelloRequest{Wait: true, Pin: first.Pin})
			hello.Release = account
			answered <- hello
		}()
	}
	return answered, stop
}

func TestATaskWakesOnlyAGatewayThatMayDoIt(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithExecute...)
	replies, stop := waitAtReplica(t, desk, "other", "unlisted", "agent")
	desk.ApproveAfterClose()
	if hello := <-replies; hello.Release != "agent" || !hello.HasTask || !hello.Waited {
		t.Fatalf("got %+v", hello)
	}
	if !desk.CarryOut(servicestest.SameOrder, servicestest.Answered(`{}`)) {
		t.Error("the gateway was given no task")
	}
	stop()
	for range 2 {
		if hello := <-replies; hello.HasTask {
			t.Errorf("got %+v", hello)
		}
	}
}

func TestAStatusQueryWakesAGatewayWhenItIsDue(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	replies, stop := waitAtReplica(t, desk, "unlisted", "other")
	defer stop()
	desk.LoseRefund()
	desk.Clock.Advance(time.Minute)
	if hello := <-replies; hello.Release != "other" || !hello.HasTask {
		t.Errorf("got %+v", hello)
	}
}

func TestANewPinWakesEveryGateway(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	replies, stop := waitAtReplica(t, desk, "agent", "agent", "other")
	defer stop()
	next := packtest.Pin(t, "pack_version: 1.0.0", "pack_version: 1.1.0")
	desk.Serve(next)
	for range 3 {
		if hello := <-replies; hello.Pin != next.Digest || hello.HasTask {
			t.Errorf("got %+v", hello)
		}
	}
}
