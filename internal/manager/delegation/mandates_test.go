package delegation_test

import (
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/delegation"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

// inJob returns the agent in a pod of one of the CronJob's Jobs.
func inJob(desk *servicestest.Desk, job string) *servicestest.Agent {
	pod := desk.Replica()
	pod.Gateway.Job = model.Job{UID: job, CronJob: "nightly", CronJobUID: "cron-1"}
	return &servicestest.Agent{Desk: pod}
}

func TestAWakeHasOnlyWhatItsMandateGives(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithMandates...)
	first := inJob(desk, "job-1")
	_, err := first.Try(first.Request("money.note", `{"order":"o1"}`), spec.Result{})
	servicestest.WantRefusal(t, err, sessions.CodeMandateRequired)
	once := servicestest.Nightly
	once.MaxWakes = 1
	must(desk.Grant(once))

	servicestest.WantCode(t, first.Call("orders.get", `{"order":"o1"}`, "", spec.Refuse), authorize.CodeNotInManifest)
	servicestest.WantCode(t, first.Call("money.note", `{"order":"o2"}`, "", spec.Refuse), authorize.CodeSubjectOutOfScope)
	wake := first.Note("a", spec.Allow).RunID
	inJob(desk, "job-1").Note("b", spec.Allow)
	if opened := must(first.Runs.Open(t.Context(), first.Gateway, uplink.OpenRequest{})); opened.RunContext.RunID != wake {
		t.Error("the Job opened a second run")
	}
	servicestest.WantCode(t, first.Note("c", spec.Refuse), authorize.CodeBudgetExhausted)
	servicestest.WantCode(t, inJob(desk, "job-2").Note("d", spec.Refuse), authorize.CodeBudgetExhausted)

	_, err = desk.Runs.Get(t.Context(), desk.Gateway, uplink.Scope{RunID: wake})
	servicestest.WantRefusal(t, err, model.CodeNotFound)
	first.Gateway.Job.CronJobUID = "made-again"
	_, err = first.Try(first.Request("money.note", `{"order":"o1"}`), spec.Result{})
	servicestest.WantRefusal(t, err, sessions.CodeMandateRequired)
	desk.ReplayAll()
	must(desk.Verifier.All(t.Context()))
}

func TestARevokedMandatesNextWakeCausesNoEffect(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithMandates...)
	mandate := must(desk.Grant(servicestest.Nightly))
	change := func(how, by string) error { return desk.Delegation.ChangeMandate(t.Context(), mandate, how, by, "") }
	awake := inJob(desk, "job-1")
	must(awake.Runs.Open(t.Context(), awake.Gateway, uplink.OpenRequest{}))
	must(0, change(delegation.PauseMandate, "on-call"))
	servicestest.WantCode(t, awake.Note("a", spec.Hold), authorize.CodeStopped)
	servicestest.WantRefusal(t, change(delegation.ResumeMandate, "on-call"), authorize.CodeMandateRefused)
	must(0, change(delegation.ResumeMandate, "owner"))
	awake.Note("a", spec.Allow)

	must(0, change(delegation.RevokeMandate, "owner"))
	servicestest.WantCode(t, awake.Note("b", spec.Refuse), authorize.CodeRevoked)
	servicestest.WantCode(t, inJob(desk, "job-2").Note("c", spec.Refuse), authorize.CodeRevoked)
	servicestest.WantRefusal(t, change(delegation.ResumeMandate, "owner"), authorize.CodeRevoked)

	must(desk.Grant(servicestest.Nightly))
	inJob(desk, "job-3").Note("d", spec.Allow)
	desk.Clock.Advance(25 * time.Hour)
	servicestest.WantCode(t, inJob(desk, "job-4").Note("e", spec.Fail), authorize.CodeRunExpired)
	desk.ReplayAll()
}

func TestAMandateStaysWithinItsPack(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithMandates...)
	for name, change := range map[string]func(*model.Mandate){
		"a capability that the pack does not list": func(m *model.Mandate) { m.Capabilities = []string{"money.refund"} },
		"more calls than a run has":                func(m *model.Mandate) { m.CallsPerWake = 41 },
		"an owner who is no person":                func(m *model.Mandate) { m.Owner = "system:serviceaccount:shop:agent" },
	} {
		t.Run(name, func(t *testing.T) {
			asked := servicestest.Nightly
			change(&asked)
			_, err := desk.Grant(asked)
			servicestest.WantRefusal(t, err, authorize.CodeMandateRefused)
		})
	}
	must(desk.Grant(servicestest.Nightly))
	_, err := desk.Grant(servicestest.Nightly)
	servicestest.WantRefusal(t, err, authorize.CodeMandateRefused)
	_, err = servicestest.New(t).Grant(servicestest.Nightly)
	servicestest.WantRefusal(t, err, authorize.CodeMandateRefused)
}

func TestAPauseUsesUpNoWake(t *testing.T) {
	t.Parallel()
	desk, once := servicestest.New(t, servicestest.WithMandates...), servicestest.Nightly
	once.MaxWakes = 1
	mandate := must(desk.Grant(once))
	must(0, desk.Delegation.ChangeMandate(t.Context(), mandate, delegation.PauseMandate, "owner", ""))
	servicestest.WantCode(t, inJob(desk, "job-1").Note("a", spec.Hold), authorize.CodeStopped)
	must(0, desk.Delegation.ChangeMandate(t.Context(), mandate, delegation.ResumeMandate, "owner", ""))
	servicestest.WantCode(t, inJob(desk, "job-1").Note("a", spec.Refuse), authorize.CodeBudgetExhausted)
	inJob(desk, "job-2").Note("b", spec.Allow)
	if wakes := must(store.List(t.Context(), desk.DB, (*store.Tx).Mandates, store.Query{})).Items[0].Wakes; wakes != 1 {
		t.Errorf("%d wakes are counted", wakes)
	}
	desk.ReplayAll()
}
