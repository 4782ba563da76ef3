package precedents_test

import (
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/precedents"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func search(t *testing.T, agent *servicestest.Agent, body string) (precedents.Reply, error) {
	t.Helper()
	answer, err := agent.Sessions.Post(t.Context(), agent.Gateway, agent.Precedents.Tool(), uplink.Posted{Scope: agent.Scope, Body: []byte(body)})
	reply, _ := answer.(precedents.Reply)
	return reply, err
}

func TestOnlyAPrecedentAboutTheRunsSubjectShowsItsAmount(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithTriage...)
	earlier := desk.Pay("u1", "o1", 2500, "a", spec.Allow)
	for customer, wantAmount := range map[string]bool{"c1": true, "c2": false} {
		reply, err := search(t, desk.OpenWith("u2", map[string]any{"customer": customer}), `{"decision_key":"refund","amount":2400}`)
		if err != nil || len(reply.Precedents) != 1 {
			t.Fatalf("%s gets %+v, %v", customer, reply, err)
		}
		if found := reply.Precedents[0]; found.Decision != earlier.Decision || (found.Amount != nil) != wantAmount {
			t.Errorf("%s gets %+v", customer, found)
		}
	}
}

func TestASearchIsRefusedIfItIsMalformedOrItsRunIsClosed(t *testing.T) {
	t.Parallel()
	agent := servicestest.New(t, servicestest.WithTriage...).Open("u1")
	for _, body := range []string{`{"decision_key":"other"}`, `{"decision_key":"refund","amount":-1}`, `{"decision_key":"refund","amount":0.001}`} {
		_, err := search(t, agent, body)
		servicestest.WantRefusal(t, err, model.CodeRequestInvalid)
	}
	if _, err := agent.Runs.Close(t.Context(), agent.Gateway, agent.Scope); err != nil {
		t.Fatal(err)
	}
	_, err := search(t, agent, `{"decision_key":"refund"}`)
	servicestest.WantRefusal(t, err, authorize.CodeRunClosed)
}
