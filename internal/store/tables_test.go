package store_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestRuns(t *testing.T) {
	f := newFixture(t)
	first := f.run("r1")
	f.now = start.Add(time.Minute)
	second := f.run("r2")
	f.update(func(tx *store.Tx) {
		runs := tx.Runs()
		f.fails("in another tenant", errorOf(runs.Get(otherTenant, "r1")), store.ErrNotFound)
		f.equal("the group's latest", must(runs.LatestOfGroup(tenant, "group")).ID, "r2")
		f.equal("containing", field("ID", must(runs.Containing(tenant, "user", "user-of-r1"))), "r1")
		waiting := model.Progress{Waiting: model.Wait{Approval: "a1", Since: tx.Now, Until: tx.Now.Add(24 * time.Hour)}}
		must(0, runs.Record(second, record.KindDelegation, record.DelegationBody{Child: "child"}, nil, waiting))
		f.equal("delegations", field("Child", must(runs.Delegations(tenant, "r2"))), "child")
	})
	f.now = start.Add(2 * time.Hour)
	f.update(func(tx *store.Tx) {
		runs := tx.Runs()
		f.equal("open, since it waits", field("ID", must(runs.Open(store.NoTenant, 10))), "r2")
		f.equal("idle", field("ID", must(runs.Idle(tenant, tx.Now, &store.Run{}))), "r1")
		must(0, runs.SetRetained(first, false))
		f.equal("idle and not retained", field("ID", must(runs.Idle(tenant, tx.Now, &store.Run{}))), "")
		must(0, runs.EndWaits(tenant, "a1"))
	})
	var open int
	var latest store.Run
	f.peek(func(r store.Reader) {
		r.RunState(second)
		r.OpenRuns(tenant, f.now.Add(time.Hour), &open)
		r.GroupRun(tenant, "group", &latest)
	})
	f.equal("after the wait", second.Progress, model.Progress{Waited: 119 * time.Minute})
	f.equal("open an hour later, and the group's latest", []any{open, latest.ID}, []any{0, "r2"})
}

func TestCalls(t *testing.T) {
	f := newFixture(t)
	run := f.run("r1")
	f.update(func(tx *store.Tx) {
		decide(tx, run, "d1", nil)
		decide(tx, run, "d2", &store.Claim{Attempt: "second", Due: start.Add(time.Minute)})
		decide(tx, run, "d3", &store.Claim{Attempt: "third", Due: start.Add(time.Minute)})
		must(0, tx.Runs().Record(run, record.KindSettle, contract.DecisionRecord{RecordID: "d2", Status: contract.RecordDecided}, nil, run.Progress))
		must(0, tx.Calls().Settle(run, must(tx.Calls().Get(tenant, "d2")), true))
		f.equal("overdue at once", field("ID", must(tx.Calls().Overdue(10))), "")
	})
	f.now = start.Add(time.Hour)
	settled := store.Call{Tenant: tenant, ID: "d2", Release: "desk", Run: "r1", ChainID: run.ChainID, CreatedAt: start, First: 3, Last: 5, Report: 5}
	f.update(func(tx *store.Tx) {
		calls, sample := tx.Calls(), store.Sample{Tenant: tenant, Release: "desk", Newest: 10}
		settled.AttemptKey = must(calls.Get(tenant, "d2")).AttemptKey
		f.equal("a settled call", must(calls.Get(tenant, "d2")), settled)
		f.equal("its latest record", must(calls.List(store.Query{Name: "d2"})).Items[0].Record().Status, contract.RecordDecided)
		f.equal("unsettled", field("ID", must(calls.Unsettled(tenant))), "d3")
		f.equal("overdue", field("ID", must(calls.Overdue(10))), "d3")
		f.equal("how many are overdue", must(calls.CountOverdue(tenant, store.Period{})), int64(1))
		f.equal("the sample's size", must(calls.Count(sample)), 3)
		f.equal("its spans", must(calls.Spans(sample)), []store.RunSpan{{Run: "r1", Span: replay.Span{First: 2, Last: 4}}})
	})
	var found store.Call
	var last int64
	f.peek(func(r store.Reader) {
		r.Attempt(tenant, "second", &found)
		r.LastEntry(settled, &last)
	})
	f.equal("by attempt", []any{found, last}, []any{settled, settled.Last})
}

// operation is a refund of 100, on an order of the same name.
func operation(id string, outcome spec.Outcome) model.Operation {
	return model.Operation{
		ID: id, Key: "key-" + id, Action: "action-" + id, Release: "desk", Run: "r1", Capability: "refund", Scopes: []string{"user"},
		Subjects: model.Subjects{"order": id}, Amount: &spec.Money{MinorUnits: 100, Currency: "INR"},
		Outcome: outcome, CreatedAt: start, SettledAt: start,
	}
}

// refunds is the counter that total needs.
var refunds = authorize.Counter{Capability: "refund", Per: spec.PerRelease}

func refundsIn(window time.Duration) authorize.Tally {
	return authorize.Tally{Scope: "user", Per: spec.PerRelease, Capabilities: []string{"refund"}, Window: window, Currency: "INR"}
}

func total(tx *store.Tx, window time.Duration) authorize.Total {
	tally := refundsIn(window)
	return must(tx.Runs().Facts(&store.Run{Tenant: tenant}, authorize.Query{Tallies: []authorize.Tally{tally}})).Totals[tally.Key()]
}

func TestOperations(t *testing.T) {
	f := newFixture(t)
	run, unknown := f.run("r1"), operation("o2", spec.Unknown)
	must(0, f.KeepCounters(t.Context(), tenant, refunds))
	unknown.StatusQueries.Next, f.now = start, start.Add(time.Hour)
	f.update(func(tx *store.Tx) {
		operations := tx.Operations()
		sent := operation("o1", spec.InFlight)
		must(0, operations.Save(tenant, sent, nil))
		must(0, operations.Save(tenant, operation("o1", spec.Confirmed), &sent))
		must(0, operations.Save(tenant, unknown, nil))
		f.equal("stored", must(operations.Get(tenant, "o2")), &unknown)
		f.equal("by outcome", field("ID", must(operations.List(store.Query{State: "confirmed"})).Items), "o1")
		f.equal("unsettled", field("ID", must(operations.Unsettled(tenant))), "o2")
		f.equal("usage", total(tx, 0), authorize.Total{Calls: 2, MinorUnits: 200})
		f.equal("an unsettled write is in every window", total(tx, time.Minute), authorize.Total{Calls: 1, MinorUnits: 100})
		facts := must(tx.Runs().Facts(run, authorize.Query{Operation: "key-o1", Holds: []string{"order:o1", "order:o2"}, OpenIn: "r1"}))
		f.equal("by key, and by what is held", facts.Operation.ID+" "+field("ID", facts.Unsettled), "o1 o2")
	})
	var due *model.Operation
	f.peek(func(r store.Reader) { r.NextStatusQuery(tenant, "desk", f.now, &due) })
	f.equal("due for a status query", due, &unknown)
	f.update(func(tx *store.Tx) {
		must(0, tx.Operations().Save(tenant, operation("o2", spec.NotApplied), &unknown))
		f.equal("unsettled at the end", field("ID", must(tx.Operations().Unsettled(tenant))), "")
		f.equal("usage at the end", total(tx, 0), authorize.Total{Calls: 1, MinorUnits: 100})
	})
}

func TestFactsHaveTheNewestEvidenceAndSubjects(t *testing.T) {
	f := newFixture(t)
	run, parent := f.run("r1"), f.run("parent")
	query := authorize.Query{Evidence: []string{"order:o1"}, Subjects: []string{"order:o1", "order:o2"}, Ancestors: []string{"parent", "r1"}}
	states := map[string]model.SubjectState{"order:o1": {Version: 2, ChangedAt: start}}
	f.update(func(tx *store.Tx) {
		for _, claim := range []int64{3, 5, 4} {
			evidence := []authorize.Evidence{{Name: "order.open", Claim: claim, Subjects: model.Subjects{"order": "o1"}}}
			content := must(store.NewContent(record.KindSettle, "body", nil))
			must(0, tx.Runs().Append(run, content, authorize.Changes{Evidence: evidence, Subjects: states}))
		}
		must(0, tx.Runs().Close(parent))
		facts := must(tx.Runs().Facts(run, query))
		f.equal("facts", []any{field("Claim", facts.Evidence), facts.Subjects, facts.Closed}, []any{"5", states, []string{"parent"}})
		must(0, tx.Runs().DeleteEvidence(run))
		f.equal("deleted evidence", len(must(tx.Runs().Facts(run, query)).Evidence), 0)
	})
}

func approval(id, scope string, state model.ApprovalState) model.Approval {
	return model.Approval{
		ID: id, Scope: scope, Action: "action-" + id, State: state, Gate: "FINANCE", Release: "desk", Run: "r1",
		Subjects: model.Subjects{"order": "o1"}, Barred: []string{"agent"}, RequestedAt: start, ExpiresAt: start.Add(time.Hour),
	}
}

func TestApprovals(t *testing.T) {
	f := newFixture(t)
	f.run("r1")
	pending, approved := approval("a1", "one", model.ApprovalPending), approval("a2", "one", model.ApprovalApproved)
	approved.Execution, approved.Action = &model.Execution{}, ""
	live := store.LiveApprovals{Tenant: tenant, Release: "desk", States: []model.ApprovalState{model.ApprovalApproved}}
	f.update(func(tx *store.Tx) {
		approvals := tx.Approvals()
		must(0, approvals.Save(tenant, pending, approved, approval("a3", "two", model.ApprovalDenied)))
		f.equal("stored", must(approvals.Get(tenant, "a2")), approved)
		f.equal("by state", field("ID", must(approvals.List(store.Query{State: "denied"})).Items), "a3")
		f.equal("related", field("ID", must(approvals.Related(tenant, pending))), "a1 a2")
		f.equal("denials of the same subject", field("ID", must(approvals.RelatedDenials(tenant, pending, 5))), "a3")
		f.equal("live", field("ID", must(approvals.Live(live))), "a2")
		f.equal("of the run", len(must(approvals.OfRun(tenant, "r1"))), 3)
		f.equal("without an action", field("ID", must(approvals.WithoutAction(start))), "a2")
	})
	wantQueues := func(wantPending int, wantNext string) {
		var count int
		var next string
		f.peek(func(r store.Reader) {
			r.PendingApprovals(tenant, f.now, &count)
			r.NextExecution(tenant, "desk", "agent", f.now, &next)
		})
		f.equal("pending, and the next to execute", []any{count, next}, []any{wantPending, wantNext})
	}
	wantQueues(1, "a2")
	f.now, approved.Execution.Ended = start.Add(time.Hour), true
	f.update(func(tx *store.Tx) {
		must(0, tx.Approvals().Save(tenant, approved))
		f.equal("live after its expiry", field("ID", must(tx.Approvals().Live(live))), "")
	})
	wantQueues(0, "")
}

func TestOutbox(t *testing.T) {
	f := newFixture(t)
	route := store.Route{Tenant: tenant, Namespace: "shop", Gate: "FINANCE"}
	f.update(func(tx *store.Tx) {
		outbox, route := tx.Outbox(), route
		must(0, tx.Namespaces().Add(tenant, "shop"))
		must(0, tx.Approvals().Save(tenant, approval("a1", "one", model.ApprovalPending), approval("a2", "two", model.ApprovalDenied)))
		f.equal("due", must(outbox.DueRoutes()), []store.Route{route})
		must(0, outbox.Address(must(outbox.Claim(route, time.Minute)), []string{"chat"}))
		f.equal("addressed", field("Destination", must(outbox.DueRoutes())), "chat")

		route.Destination = "chat"
		first := must(outbox.Claim(route, time.Minute))
		f.fails("under a lease", errorOf(outbox.Claim(route, time.Minute)), store.ErrNotFound)
		must(0, outbox.Postpone(first, 0))
		f.equal("the next attempt", must(outbox.Claim(route, time.Minute)).Attempt, int64(2))
		must(0, outbox.Postpone(first, 0))
		f.equal("due after an outdated attempt", len(must(outbox.DueRoutes())), 0)

		must(0, outbox.SetFailure(route, "refused"))
		f.equal("failures", must(outbox.Failures(tenant, "FINANCE")), []store.DeliveryFailure{{Destination: "chat", Message: "refused", Since: start}})
		must(0, outbox.SetFailure(route, ""))
		f.equal("cleared failures", len(must(outbox.Failures(tenant, "FINANCE"))), 0)
	})
	f.now = start.Add(time.Hour)
	f.update(func(tx *store.Tx) { must(0, tx.Outbox().Prune()) })
	storetest.EachValue(t, f.options, func(table, _, _ string) {
		if table == "outbox" {
			t.Fatal("the message of an expired request was not pruned")
		}
	})
}

func TestStopsAndMandates(t *testing.T) {
	f := newFixture(t)
	mandate := model.Mandate{ID: "m1", Release: "desk", CronJob: "nightly", GrantedAt: start}
	pause, withdrawal := model.Stop{Key: model.MandateStops("m1")[0], At: start}, model.Stop{Key: model.PinStop("desk", "digest")}
	f.update(func(tx *store.Tx) {
		stops := tx.Stops()
		must(0, stops.Record(tenant, record.StopBody{Stop: pause}))
		must(0, stops.Save(tenant, withdrawal))
		f.equal("found", must(stops.Find(tenant, pause.Key, "user/none")), []model.Stop{pause})
		f.equal("listed", must(stops.List(store.Query{})).Items, []store.Stop{{Tenant: tenant, Stop: pause}})

		must(0, tx.Mandates().Record(tenant, mandate, record.MandateBody{Granted: &mandate}))
		mandate.Wakes = 1
		must(0, tx.Mandates().Record(tenant, mandate, record.MandateBody{Woke: "m1"}))
		f.equal("mandates", must(tx.Mandates().List(store.Query{})).Items, []store.Mandate{{Tenant: tenant, Mandate: mandate, Stops: []model.Stop{pause}}})

		must(0, stops.Record(tenant, record.StopBody{Stop: pause, Resumed: true}))
		var left []model.Stop
		must(0, stops.Each(func(stop store.Stop) { left = append(left, stop.Stop) }))
		f.equal("after resuming", left, []model.Stop{withdrawal})
	})
	var latest *model.Mandate
	f.peek(func(r store.Reader) { r.LatestMandate(tenant, "desk", "nightly", &latest) })
	f.equal("the latest mandate", latest, &mandate)
	f.equal("signed entries", []int{f.verify(store.StopChain), f.verify(store.MandateChain)}, []int{2, 2})
}

func TestMemories(t *testing.T) {
	f := newFixture(t)
	run := f.run("r1")
	f.update(func(tx *store.Tx) {
		memories := tx.Memories()
		for id, state := range map[string]memory.State{"kept": memory.Promoted, "gone": memory.Deleted} {
			must(0, memories.Save(tenant, memory.Memory{ID: id, Subject: "customer:c1", State: state, ProposedAt: start, ExpiresAt: start.Add(time.Hour)}))
			must(0, memories.AddCopy(run, id))
		}
		f.equal("stored", must(memories.Get(tenant, "gone")).State, memory.Deleted)
		f.equal("by state", field("ID", must(memories.List(store.Query{State: "promoted"})).Items), "kept")
		f.equal("due", field("ID", must(memories.Due())), "gone")
		f.equal("has a copy", must(memories.HasCopy(run, "kept")), true)

		must(0, memories.DeleteCopy(tenant, "gone", must(memories.Copies(tenant, "gone", 5))[0]))
		must(0, memories.MarkErased(tenant, "gone"))
		f.equal("about the subject", field("ID", must(memories.About(tenant, "customer:c1"))), "kept")
		f.equal("the other copy in that entry", must(memories.Copies(tenant, "kept", 5)), []store.Copy{{Run: "r1", Seq: 1, Erased: true}})
		f.equal("has an erased copy", must(memories.HasCopy(run, "kept")), false)
		must(0, memories.DeleteCopiesIn(run, 1))
		f.equal("copies at the end", len(must(memories.Copies(tenant, "kept", 5))), 0)
	})
}

func TestExposuresLastWhileARunThatSawThemIsOpen(t *testing.T) {
	f := newFixture(t)
	first := f.run("r1")
	f.update(func(tx *store.Tx) { tx.Exposures().Add(first, "reader", "secret", time.Minute) })
	f.now = start.Add(30 * time.Minute)
	overlapping := f.run("r2")
	exposed := func(run *store.Run, reader string) (found bool) {
		must(0, f.PruneExposures(t.Context()))
		f.peek(func(r store.Reader) { r.Exposed(run, reader, "secret", func() { found = true }) })
		return found
	}
	f.now = start.Add(70 * time.Minute)
	f.equal("a run that overlaps", exposed(overlapping, "reader"), true)
	f.equal("another reader", exposed(overlapping, "other"), false)
	f.equal("a later run", exposed(f.run("r3"), "reader"), false)
	f.now = start.Add(100 * time.Minute)
	f.equal("after pruning", exposed(overlapping, "reader"), false)
}

func TestVersions(t *testing.T) {
	const kind = record.DocumentCapability
	f, v := newFixture(t), spec.Version{ID: "refund", Version: "1.0.0", Digest: "sha256:a"}
	endpoint := store.Endpoint{Connection: spec.Connection{URL: "https://new.example"}, Observed: store.ObservedTool{Drift: "changed"}}
	f.update(func(tx *store.Tx) {
		versions, pin := tx.Versions(tenant), spec.Pin{Pack: "desk@1.0.0"}
		must(0, versions.Add(kind, v, "content", &spec.Connection{URL: "https://old.example"}))
		f.equal("the digest", must(versions.Digest(kind, v)), v.Digest)
		f.equal("in another tenant", must(tx.Versions(otherTenant).Digest(kind, v)), "")
		contents := []string{""}
		must(0, versions.Decode(kind, v, &contents[0]))
		must(0, store.EachVersion(versions, kind, func(content string) { contents = append(contents, content) }))
		f.equal("the content", contents, []string{"content", "content"})
		must(0, versions.SetConnection(v, endpoint.Connection))
		must(0, versions.SetObserved(v, endpoint.Observed))
		f.equal("the endpoint", must(versions.Endpoint(v)), endpoint)
		must(0, versions.AddPin("sha256:b", pin))
		must(0, versions.AddPin("sha256:b", spec.Pin{}))
		f.equal("the pin", must(versions.Pin("sha256:b")), pin)
		f.equal("documents", field("Kind", must(versions.Documents(""))), "capability pin")
	})
}

func TestReleases(t *testing.T) {
	f := newFixture(t)
	f.update(func(tx *store.Tx) {
		releases := tx.Releases()
		for _, chain := range []string{store.HistoryPrefix + "desk", store.HistoryPrefix + "chat", store.HistoryPrefix + "desk", "released"} {
			must(0, tx.Entries().Append(tenant, chain, record.KindRelease, "event"))
		}
		f.equal("names", must(releases.Names(tenant)), []string{"chat", "desk"})
		for _, digest := range []string{"old", "new"} {
			must(0, releases.SetCandidate(store.Candidate{Tenant: tenant, Release: "desk", Digest: digest}))
		}
		must(0, releases.DeleteCandidate(tenant, "desk", "old"))
		f.equal("candidates", field("Digest", must(releases.Candidates())), "new")
		must(0, releases.DeleteCandidate(tenant, "desk", "new"))
		f.equal("candidates at the end", len(must(releases.Candidates())), 0)
		must(0, releases.AddProposal(tenant, "desk", promotion.Correction{Proposal: "p1", Run: "r1"}))
		f.equal("proposals", field("ID", must(releases.Proposals(store.Query{Run: "r1"})).Items), "p1")
	})
}

func TestNamespaces(t *testing.T) {
	f := newFixture(t)
	f.run("r1")
	for _, uid := range []string{tenant, "unused", otherTenant} {
		f.now = f.now.Add(time.Hour)
		f.update(func(tx *store.Tx) {
			must(0, tx.Namespaces().Add(uid, "shop"))
			if uid != "unused" {
				must(0, tx.Namespaces().SetRetention(uid, []byte("a week")))
			}
		})
	}
	f.update(func(tx *store.Tx) {
		namespaces := tx.Namespaces()
		want := store.Predecessor{Tenant: tenant, FirstSeen: start.Add(time.Hour), Runs: 1, Used: true}
		f.equal("predecessors", must(namespaces.Predecessors(otherTenant, "shop")), []store.Predecessor{want})
		must(0, namespaces.Reassign(otherTenant, tenant))
		must(0, namespaces.Add(otherTenant, "shop"))
		f.equal("the tenant", must(namespaces.Get(otherTenant)).Tenant, tenant)
		f.equal("with retention", field("UID", must(namespaces.WithRetention())), otherTenant)
	})
}

func TestASignOutIsKeptUntilItsSessionIsLongOver(t *testing.T) {
	f := newFixture(t)
	now := must(f.Store.Now(t.Context()))
	must(0, f.SignOut(t.Context(), "old", now.AddDate(0, 0, -2)))
	for range 2 {
		must(0, f.SignOut(t.Context(), "live", now.Add(time.Hour)))
	}
	for session, want := range map[string]bool{"old": false, "live": true, "other": false} {
		f.equal(session, must(f.SignedOut(t.Context(), session)), want)
	}
}

func TestMetaAndCommandsKeepTheFirstValue(t *testing.T) {
	f := newFixture(t)
	f.update(func(tx *store.Tx) {
		for _, value := range []string{"first", "second"} {
			var result string
			f.equal("the value", must(tx.Meta().SetOnce("name", value)), "first")
			must(0, tx.Commands().Add(tenant, "c1", value))
			found := must(tx.Commands().Find(tenant, "c1", &result))
			f.equal("the command", []any{found, result}, []any{true, "first"})
		}
		f.equal("in another tenant", must(tx.Commands().Find(otherTenant, "c1", nil)), false)
		endorsement := record.Endorsement{Next: make([]byte, ed25519.PublicKeySize)}
		must(0, tx.Meta().SaveEndorsement(endorsement))
		f.equal("endorsements", must(tx.Meta().Endorsements()), []record.Endorsement{endorsement})
	})
}
