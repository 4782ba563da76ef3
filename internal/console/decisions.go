package console

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
)

// verdicts are in the order of the charts.
var verdicts = []string{"allow", "repeat", "pending", "hold", "escalate", "refuse", "withhold", "fail"}

// filter is a box of the search form, named after its field selector.
type filter struct{ Name, Label, Type, Hint, Value string }

func moreFilters() []filter {
	return []filter{
		{Name: string(graph.ByRule), Label: "Rule"},
		{Name: string(graph.ByApprover), Label: "Approved by"},
		{Name: string(graph.ByException), Label: "Exception to rule"},
		{Name: string(graph.ByRelease), Label: "Release"},
		{Name: string(graph.ByPack), Label: "Pack", Hint: "id@version"},
		{Name: string(graph.ByOutcome), Label: "Outcome", Hint: "confirmed, unknown…"},
		{Name: ledgerv1.FieldSince, Label: "From (UTC)", Type: "date"},
		{Name: ledgerv1.FieldUntil, Label: "Before (UTC)", Type: "date"},
	}
}

type decisionsPage struct {
	Subject, Verdict    string
	Verdicts            []string
	Filters             []filter
	Searched, MoreInUse bool
	MayVerify           bool
	Decisions           []ledgerv1.Decision
	Next                string
}

func (v *visit) decisions() error {
	page := decisionsPage{
		Subject: v.field("subject"), Verdict: v.field("verdict"), Verdicts: verdicts, Filters: moreFilters(), MayVerify: v.rights.may("create", "trails/verify"),
	}
	if strings.HasPrefix(page.Subject, "dec-") && !strings.Contains(page.Subject, ":") {
		v.goTo(v.path("decisions", page.Subject))
		return nil
	}
	search := newest()
	by := func(field, value string) bool {
		if value != "" {
			search[field], page.Searched = value, true
		}
		return value != ""
	}
	by(string(graph.BySubject), page.Subject)
	by(string(graph.ByVerdict), page.Verdict)
	for i, f := range page.Filters {
		page.Filters[i].Value = v.field(f.Name)
		page.MoreInUse = by(f.Name, page.Filters[i].Value) || page.MoreInUse
	}
	decisions, next, err := list[ledgerv1.Decision](v.ctx(), v.kube, "decisions", selection{fields: search, limit: pageSize, after: v.field("after")})
	if apierrors.IsBadRequest(err) {
		v.complain(err)
	} else if err != nil {
		return err
	}
	page.Decisions, page.Next = decisions, v.nextPage(next)
	v.show("decisions", "Decisions", page)
	return nil
}

type decisionPage struct {
	ledgerv1.Decision
	Why        *ledgerv1.Explanation
	Lineage    *lineage
	Precedents precedents
	Correction correction
	Replay     *ledgerv1.Replay
	MayReplay  bool
}

func (v *visit) decision() error {
	page := decisionPage{MayReplay: v.rights.may("get", "decisions/replay")}
	if err := v.get(v.ctx(), &page.Decision, "decisions", v.name()); err != nil {
		return err
	}
	if v.r.Form.Has("replay") {
		if err := v.get(v.ctx(), &page.Replay, "decisions", v.name(), "replay"); err != nil {
			v.complain(err)
		}
	}
	v.has("arguments, evidence and results", v.get(v.ctx(), &page.Why, "decisions", v.name(), "explain"))
	var found ledgerv1.Lineage
	if v.has("lineage", v.get(v.ctx(), &found, "decisions", v.name(), "lineage")) && len(found.Nodes) > 0 {
		page.Lineage = drawLineage(found)
	}
	page.Precedents, page.Correction = v.precedents(v.name()), v.correctionOf(page.Decision)
	v.show("decision", "Decision on "+page.Spec.Capability, page)
	return nil
}

// verifyFor is how long one press of the button verifies, before it offers to go on.
const verifyFor = 15 * time.Second

type verifyPage struct {
	ledgerv1.TrailPage
	Rest string
}

func (v *visit) verify() error {
	var page verifyPage
	var err error
	if page.Continue, err = base64.RawURLEncoding.DecodeString(v.field("rest")); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("the form does not say where to go on (%v); verify from the start", err))
	}
	for began := time.Now(); ; {
		request := ledgerv1.TrailRequest{Continue: page.Continue}
		page = verifyPage{}
		if err := v.post(v.ctx(), "TrailRequest", &request, &page.TrailPage, "trails", v.namespace, "verify"); err != nil {
			return err
		}
		if len(page.Continue) == 0 || time.Since(began) > verifyFor {
			break
		}
	}
	page.Rest = base64.RawURLEncoding.EncodeToString(page.Continue)
	v.show("verify", "Verification", page)
	return nil
}
