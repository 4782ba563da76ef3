package console

import (
	"cmp"
	"encoding/json"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// unknown is a write that nobody knows the outcome of.
type unknown struct {
	ledgerv1.Operation
	MayResolve bool
	// Typed is the evidence in a form that failed.
	Typed string
}

func (v *visit) unknowns(selector labels.Set) (all []unknown) {
	operations, more, err := list[ledgerv1.Operation](v.ctx(), v.kube, "operations", selection{labels: labels.Merge(selector, inState("unknown")), limit: pageSize})
	if v.has("writes whose outcome is unknown", err) && more != "" {
		v.Omitted = append(v.Omitted, "Only the oldest "+count(pageSize, "unknown outcome")+" are listed.")
	}
	for _, operation := range operations {
		u := unknown{Operation: operation, MayResolve: v.rights.may("create", "operations/resolve")}
		if operation.Name == v.name() {
			u.Typed = v.field("evidence")
		}
		all = append(all, u)
	}
	return all
}

type runsPage struct {
	Runs     []ledgerv1.Run
	Unknowns []unknown
	Next     string
}

func (v *visit) runs() error {
	runs, next, err := list[ledgerv1.Run](v.ctx(), v.kube, "runs", selection{fields: newest(), limit: pageSize, after: v.field("after")})
	if err != nil {
		return err
	}
	page := runsPage{Runs: runs, Unknowns: v.unknowns(nil)}
	if next != "" {
		page.Next = "runs?after=" + next
	}
	v.show("runs", "Runs", page)
	return nil
}

// step is a call of a run. Why is empty if the person may not see payloads.
type step struct {
	ledgerv1.Decision
	Why ledgerv1.Explanation
}

// authority is how a run came by what it may do, if not straight from its user.
type authority struct {
	Mandate string
	// Above are the agents that handed it down, the first of them first.
	Above []string
}

// authorityOf reads the principal chain of one of a run's records, which is all that the API says of it.
func authorityOf(decision ledgerv1.Decision) (a authority, err error) {
	var record struct {
		Inputs struct {
			Chain string `json:"principal_chain"`
		} `json:"inputs_refs"`
	}
	err = json.Unmarshal(decision.Record.Raw, &record)
	// The user's id is cut off whole, since it may look like more links.
	links := strings.Split(strings.TrimPrefix(record.Inputs.Chain, "user:"+decision.Spec.User+" > "), " > ")
	for _, link := range links[:len(links)-1] {
		if mandate, woken := strings.CutPrefix(link, "mandate:"); woken {
			a.Mandate = mandate
		} else {
			a.Above = append(a.Above, link[strings.LastIndex(link, ":")+1:])
		}
	}
	return a, err
}

type runPage struct {
	ledgerv1.Run
	Authority authority
	Steps     []step
	Unknowns  []unknown
	Next      string
}

func (v *visit) run() error {
	var page runPage
	if err := v.get(v.ctx(), &page.Run, "runs", v.name()); err != nil {
		return err
	}
	ofRun := labels.Set{ledgerv1.LabelRun: page.Name}
	decisions, next, err := list[ledgerv1.Decision](v.ctx(), v.kube, "decisions", selection{labels: ofRun, limit: pageSize, after: v.field("after")})
	if err != nil {
		return err
	}
	page.Steps, page.Next, page.Unknowns = make([]step, len(decisions)), v.nextPage(next), v.unknowns(ofRun)
	if len(decisions) > 0 {
		page.Authority, err = authorityOf(decisions[0])
		v.has("where its authority came from", err)
	}
	var group errgroup.Group
	group.SetLimit(fanOut)
	for i, decision := range decisions {
		page.Steps[i].Decision = decision
		group.Go(func() error { return v.get(v.ctx(), &page.Steps[i].Why, "decisions", decision.Name, "explain") })
	}
	v.has("the full reasons for calls", group.Wait())
	v.show("run", "Run for "+cmp.Or(page.Spec.User, page.Spec.ServiceAccount), page)
	return nil
}

func (v *visit) resolve() error {
	var resolved ledgerv1.Operation
	resolution := ledgerv1.Resolution{CommandOptions: v.commandOptions(), Outcome: v.field("outcome"), Evidence: v.field("evidence")}
	resolution.Aliases = v.as.aliases()
	err := v.post(v.ctx(), "Resolution", &resolution, &resolved, "operations", v.name(), "resolve")
	return v.conclude(err, v.runs, "runs", resolved.Spec.Run)
}
