package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/clientcmd"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/test/harness"
)

const (
	readbackNamespace = "readback"
	// everyCall is the subject of all calls, which makes a search by it the widest there is.
	everyCall = "customer:" + shop.Customer
)

// reader is a person with the ledger API and a browser.
type reader struct {
	api     client.Client
	browser *http.Client
	// pagesAt is the address of the namespace in the console.
	pagesAt *url.URL
	// refunds are from all over the ledger's month. waiting and answered are some requests.
	refunds           []ledgerv1.Decision
	waiting, answered []ledgerv1.Approval
	// longRun is a run of many calls, and the rest name the one object of their kinds.
	longRun, release, proposal, memory, mandate string
}

func newReader(ctx context.Context, kubeconfig, consoleLink string) (*reader, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	link, err := url.Parse(consoleLink)
	if err != nil {
		return nil, err
	}
	jar, _ := cookiejar.New(nil) // It never fails.
	r := &reader{browser: &http.Client{Jar: jar}, pagesAt: link.ResolveReference(&url.URL{Path: "/n/" + readbackNamespace + "/"})}
	if r.api, err = client.New(config); err != nil {
		return nil, err
	}
	r.api.Namespace = readbackNamespace
	if err := r.open(ctx, consoleLink); err != nil {
		return nil, err
	}
	return r, r.pickObjects(ctx)
}

func (r *reader) pickObjects(ctx context.Context) error {
	const days = 28
	for day := range days {
		since := time.Now().AddDate(0, 0, -day-1).UTC().Format(time.RFC3339)
		found, err := r.search(ctx, 1, "outcome", "confirmed", "decisionKey", "refund.pay", ledgerv1.FieldSince, since)
		if err != nil {
			return err
		}
		r.refunds = append(r.refunds, found...)
	}
	waiting, ofWaiting := client.Approvals.List(ctx, r.api, client.ListOptions{State: ledgerv1.ApprovalPending, Limit: days})
	answered, ofAnswered := client.Approvals.List(ctx, r.api, client.ListOptions{State: ledgerv1.ApprovalRedeemed, Limit: days})
	runs, ofRuns := client.Runs.List(ctx, r.api, client.ListOptions{Limit: 500})
	proposals, ofProposals := client.Proposals.ListAll(ctx, r.api, client.ListOptions{})
	memories, ofMemories := client.Memories.ListAll(ctx, r.api, client.ListOptions{})
	mandates, ofMandates := client.Mandates.ListAll(ctx, r.api, client.ListOptions{})
	if err := errors.Join(ofWaiting, ofAnswered, ofRuns, ofProposals, ofMemories, ofMandates); err != nil {
		return err
	}
	var most int64
	for _, run := range runs.Items {
		if run.Status.Calls > most {
			r.longRun, most = run.Name, run.Status.Calls
		}
	}
	r.waiting, r.answered, r.release = waiting.Items, answered.Items, r.refunds[0].Spec.Release
	r.proposal, r.memory, r.mandate = proposals[0].Name, memories[0].Name, mandates[0].Name
	return nil
}

func (r *reader) refund(sample int) ledgerv1.Decision { return r.refunds[sample%len(r.refunds)] }

// order returns the subject that only a refund's own run is about.
func (r *reader) order(sample int) string {
	subjects := r.refund(sample).Spec.Subjects
	return subjects[len(subjects)-1]
}

func (r *reader) bareOrder(sample int) string { return strings.TrimPrefix(r.order(sample), "order:") }

// search takes pairs of a field and its value.
func (r *reader) search(ctx context.Context, limit int, pairs ...string) ([]ledgerv1.Decision, error) {
	options := client.ListOptions{Limit: limit}
	for i := 0; i < len(pairs); i += 2 {
		options.Fields = append(options.Fields, fields.OneTermEqualSelector(pairs[i], pairs[i+1]))
	}
	found, err := client.Decisions.List(ctx, r.api, options)
	return found.Items, err
}

// requests returns the requests to the ledger API that the plugin's commands make.
func (r *reader) requests() []query {
	search := func(name string, finds bool, pairs func(sample int) []string) query {
		return query{name: name, do: func(ctx context.Context, sample int) error {
			found, err := r.search(ctx, 100, append(pairs(sample), ledgerv1.FieldOrder, ledgerv1.OrderNewest)...)
			if err == nil && finds != (len(found) > 0) {
				err = fmt.Errorf("it found %d decisions", len(found))
			}
			return err
		}}
	}
	always := func(pairs ...string) func(int) []string { return func(int) []string { return pairs } }
	return []query{
		{name: "explain", do: func(ctx context.Context, sample int) error {
			_, err := client.Explain.Get(ctx, r.api, r.refund(sample).Name)
			return err
		}},
		search("search-order", true, func(sample int) []string { return []string{"subject", r.order(sample)} }),
		search("search-customer", true, always("subject", everyCall)),
		search("search-verdict", true, always("verdict", "refuse")),
		search("search-three-fields", true, always("subject", everyCall, "approver", "finance-lead", "laterOutcome", "negative")),
		search("search-no-match", false, always("subject", everyCall, "verdict", "escalate")),
		{name: "report", do: func(ctx context.Context, _ int) error {
			_, err := client.AuditReports.Create(ctx, r.api, ledgerv1.AuditReport{})
			return err
		}},
		{name: "export-one-run", do: func(ctx context.Context, sample int) error {
			post := func(request ledgerv1.TrailRequest) (ledgerv1.TrailPage, error) {
				request.Gzip = true
				return client.ExportPayloads.Post(ctx, r.api, readbackNamespace, request)
			}
			page, err := post(ledgerv1.TrailRequest{Run: r.refund(sample).Spec.Run})
			for err == nil && page.Continue != nil {
				page, err = post(ledgerv1.TrailRequest{Continue: page.Continue})
			}
			if err == nil && page.Runs != 1 {
				err = fmt.Errorf("it exported %d runs: %s", page.Runs, page.Problem)
			}
			return err
		}},
		{name: "replay-gate", once: true, do: r.compare},
	}
}

// compare has the gate's default sample decided again, under the pin that serves.
func (r *reader) compare(ctx context.Context, _ int) error {
	release, err := client.Releases.Get(ctx, r.api, r.release)
	if err != nil {
		return err
	}
	serving := release.Status.Serving
	pin := ledgerv1.NewPin(serving.Pack, serving.Capabilities, serving.Enforcement)
	diff, err := client.Diff.Post(ctx, r.api, r.release, ledgerv1.DiffRequest{Pin: pin})
	if err == nil && (diff.Replay == nil || diff.Replay.Calls == 0 || len(diff.Replay.Changes) > 0) {
		err = fmt.Errorf("the comparison gave %s", encode(diff.Replay))
	}
	return err
}

// pages returns the console's pages.
func (r *reader) pages() []query {
	pageOf := func(name string, path func(sample int) string) query {
		return query{name: "page-" + name, do: func(ctx context.Context, sample int) error {
			address, err := r.pagesAt.Parse(path(sample))
			if err != nil {
				return err
			}
			return r.open(ctx, address.String())
		}}
	}
	page := func(name, path string) query { return pageOf(name, func(int) string { return path }) }
	return []query{
		page("start", "../../namespaces"),
		page("inbox", "inbox"), page("inbox-all", "../../inbox?order=amount&page=3"), page("inbox-closed", "inbox?show=closed"),
		page("inbox-denied", "inbox?show=denied"),
		pageOf("inbox-search", func(sample int) string { return "inbox?q=" + r.waiting[sample%len(r.waiting)].Spec.Subjects[0] }),
		// This one also finds the next request that waits.
		pageOf("request-answered", func(sample int) string { return "inbox/" + r.answered[sample%len(r.answered)].Name }),
		pageOf("request", func(sample int) string { return "inbox/" + r.waiting[sample%len(r.waiting)].Name }),
		page("runs", "runs"),
		pageOf("runs-of-order", func(sample int) string { return "runs?q=" + r.bareOrder(sample) }),
		page("runs-of-customer", "runs?q="+shop.Customer), page("runs-no-match", "runs?q=nobody"),
		page("run", "runs/"+r.longRun),
		page("decisions", "decisions"),
		page("search", "decisions?"+url.Values{"q": {everyCall}, "verdict": {"refuse"}}.Encode()),
		pageOf("search-order", func(sample int) string { return "decisions?q=" + r.bareOrder(sample) }),
		page("search-tool", "decisions?q="+harness.Pay), page("search-fired", "decisions?fired=LARGE_REFUND_NEEDS_FINANCE"),
		pageOf("decision", func(sample int) string { return "decisions/" + r.refund(sample).Name }),
		page("overview-day", "overview"),
		page("overview-month", "overview?window=30d"),
		page("releases", "releases"), page("release", "releases/"+r.release),
		page("policy-month", "releases/"+r.release+"/policy?window=30d"),
		page("proposals", "proposals"), page("proposal", "proposals/"+r.proposal),
		page("memories", "memories"), page("memory", "memories/"+r.memory),
		page("mandates", "mandates"), page("mandate", "mandates/"+r.mandate),
	}
}

// open reads a page, which must be whole.
func (r *reader) open(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := r.browser.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || bytes.Contains(page, []byte("This page lacks"))) {
		err = fmt.Errorf("%s gave status %d: %.2000s", address, response.StatusCode, page)
	}
	return err
}
