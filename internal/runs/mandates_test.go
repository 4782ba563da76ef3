package runs_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/runs/runstest"
	"github.com/writ-dev/writ/internal/uplink"
)

var withMandates = []string{
	"    budget: {toolCalls", "    mandates: {capabilities: [orders.get, money.note], role: night, maxLifetime: 48h}\n    budget: {toolCalls",
	`if: {"==": [{var: request.context.verified}, true]}`, `if: {"==": [{var: user.role}, night]}`,
}

var nightly = model.Mandate{
	Release: "desk", Owner: "owner", CronJob: "nightly", CronJobUID: "cron-1",
	Capabilities: []string{"money.note"}, Subjects: model.Subjects{"order": "o1"}, CallsPerWake: 2,
}

func grant(t *testing.T, desk *runstest.Desk, m model.Mandate) (ledger.Mandate, error) {
	t.Helper()
	granted, err := desk.Service.Grant(t.Context(), desk.Gateway.Tenant, "shop", m, 24*time.Hour)
	return ledger.Mandate{Tenant: desk.Gateway.Tenant, Mandate: granted}, err
}

// woken returns the agent in a pod of one of the CronJob's Jobs.
func woken(desk *runstest.Desk, job string) *runstest.Agent {
	pod := desk.Replica()
	pod.Gateway.Job = runs.Job{UID: job, CronJob: "nightly", CronJobUID: "cron-1"}
	return &runstest.Agent{Desk: pod}
}

func note(agent *runstest.Agent, text string, want spec.Verdict) *uplink.Answer {
	return agent.Call("money.note", `{"order":"o1","text":"`+text+`"}`, `{}`, want)
}

func TestAWakeHasOnlyWhatItsMandateGives(t *testing.T) {
	desk := runstest.New(t, withMandates...)
	first := woken(desk, "job-1")
	_, err := first.Try(first.Request("money.note", `{"order":"o1"}`), spec.Result{})
	wantRefusal(t, err, runs.CodeMandateRequired)
	once := nightly
	once.MaxWakes = 1
	must(grant(t, desk, once))

	wantCode(t, first.Call("orders.get", `{"order":"o1"}`, "", spec.Refuse), authorize.CodeNotInManifest)
	wantCode(t, first.Call("money.note", `{"order":"o2"}`, "", spec.Refuse), authorize.CodeSubjectOutOfScope)
	wake := note(first, "a", spec.Allow).RunID
	note(woken(desk, "job-1"), "b", spec.Allow)
	if opened := must(first.Service.Open(t.Context(), first.Gateway, uplink.OpenRequest{})); opened.RunContext.RunID != wake {
		t.Error("the Job opened a second run")
	}
	wantCode(t, note(first, "c", spec.Refuse), authorize.CodeBudgetExhausted)
	wantCode(t, note(woken(desk, "job-2"), "d", spec.Refuse), authorize.CodeBudgetExhausted)

	_, err = desk.Service.Get(t.Context(), desk.Gateway, uplink.Scope{RunID: wake})
	wantRefusal(t, err, runs.CodeNotFound)
	first.Gateway.Job.CronJobUID = "made-again"
	_, err = first.Try(first.Request("money.note", `{"order":"o1"}`), spec.Result{})
	wantRefusal(t, err, runs.CodeMandateRequired)
	replayAll(t, desk)
	must(desk.Ledger.Verify(t.Context()))
}

func TestARevokedMandatesNextWakeCausesNoEffect(t *testing.T) {
	desk := runstest.New(t, withMandates...)
	mandate := must(grant(t, desk, nightly))
	steer := func(how, by string) error { return desk.Service.Steer(t.Context(), mandate, how, by, "") }
	awake := woken(desk, "job-1")
	must(awake.Service.Open(t.Context(), awake.Gateway, uplink.OpenRequest{}))
	must(0, steer(runs.PauseMandate, "on-call"))
	wantCode(t, note(awake, "a", spec.Hold), authorize.CodeStopped)
	wantRefusal(t, steer(runs.ResumeMandate, "on-call"), authorize.CodeMandateRefused)
	must(0, steer(runs.ResumeMandate, "owner"))
	note(awake, "a", spec.Allow)

	must(0, steer(runs.RevokeMandate, "owner"))
	wantCode(t, note(awake, "b", spec.Refuse), authorize.CodeRevoked)
	wantCode(t, note(woken(desk, "job-2"), "c", spec.Refuse), authorize.CodeRevoked)
	wantRefusal(t, steer(runs.ResumeMandate, "owner"), authorize.CodeRevoked)

	must(grant(t, desk, nightly))
	note(woken(desk, "job-3"), "d", spec.Allow)
	desk.Clock.Advance(25 * time.Hour)
	wantCode(t, note(woken(desk, "job-4"), "e", spec.Fail), authorize.CodeRunExpired)
	replayAll(t, desk)
}

func TestAMandateStaysWithinItsPack(t *testing.T) {
	desk := runstest.New(t, withMandates...)
	for name, change := range map[string]func(*model.Mandate){
		"a capability that the pack does not list": func(m *model.Mandate) { m.Capabilities = []string{"money.refund"} },
		"more calls than a run has":                func(m *model.Mandate) { m.CallsPerWake = 41 },
		"an owner who is no person":                func(m *model.Mandate) { m.Owner = "system:serviceaccount:shop:agent" },
	} {
		t.Run(name, func(t *testing.T) {
			asked := nightly
			change(&asked)
			_, err := grant(t, desk, asked)
			wantRefusal(t, err, authorize.CodeMandateRefused)
		})
	}
	must(grant(t, desk, nightly))
	_, err := grant(t, desk, nightly)
	wantRefusal(t, err, authorize.CodeMandateRefused)
	_, err = grant(t, runstest.New(t), nightly)
	wantRefusal(t, err, authorize.CodeMandateRefused)
}

func TestAPauseUsesUpNoWake(t *testing.T) {
	desk, once := runstest.New(t, withMandates...), nightly
	once.MaxWakes = 1
	mandate := must(grant(t, desk, once))
	must(0, desk.Service.Steer(t.Context(), mandate, runs.PauseMandate, "owner", ""))
	wantCode(t, note(woken(desk, "job-1"), "a", spec.Hold), authorize.CodeStopped)
	must(0, desk.Service.Steer(t.Context(), mandate, runs.ResumeMandate, "owner", ""))
	wantCode(t, note(woken(desk, "job-1"), "a", spec.Refuse), authorize.CodeBudgetExhausted)
	note(woken(desk, "job-2"), "b", spec.Allow)
	if wakes := must(desk.Ledger.Mandates(t.Context(), ledger.Query{})).Items[0].Wakes; wakes != 1 {
		t.Errorf("%d wakes are counted", wakes)
	}
	replayAll(t, desk)
}
