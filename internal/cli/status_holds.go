package cli

import (
	"context"
	"slices"
	"strings"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
)

// warnings collects those of one request.
type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// readHolds reads the stops. The manager warns with that list if the ledger is behind, so no admin is needed to see it.
func (c *cluster) readHolds(ctx context.Context, report *statusReport) error {
	var list ledgerv1.StopList
	var warned warnings
	t := target{GroupVersionResource: stopsResource}
	if err := c.send(ctx, c.request("GET", t).WarningHandler(&warned), t, &list); err != nil {
		return err
	}
	report.Stops = append([]ledgerv1.Stop{}, list.Items...)
	report.LedgerBehind = slices.ContainsFunc(warned, func(text string) bool { return strings.HasSuffix(text, "(ledger_behind)") })
	return nil
}

// stopsOf returns the stops that may cover a Release's calls, and whether they cover all of them.
func stopsOf(release v1alpha1.Release, stops []ledgerv1.Stop) (covering []ledgerv1.Stop, all bool) {
	for _, stop := range stops {
		var covers bool
		switch name := stop.Spec.Target; stop.Spec.Scope {
		case model.StopNamespace, model.StopRelease:
			covers = name == "" || name == release.Name
			all = all || covers
		case model.StopCapability:
			covers = release.Status.Serving != nil && slices.ContainsFunc(release.Status.Serving.Capabilities,
				func(ref spec.Ref) bool { return strings.HasPrefix(string(ref), name+"@") })
		case model.StopServiceAccount:
			covers = slices.Contains(release.Spec.ServiceAccounts, name)
		case model.StopUser, model.StopRun:
			covers = true
		}
		if covers {
			covering = append(covering, stop)
		}
	}
	return covering, all
}

// caveat is what follows the pin that serves, if calls are held.
func (r statusReport) caveat(release v1alpha1.Release) string {
	switch stops, all := stopsOf(release, r.Stops); {
	case all || r.LedgerBehind:
		return ", but every call is held"
	case len(stops) > 0:
		return ", except for what is stopped"
	}
	return ""
}

func (c *cluster) describeHolds(p *page, release v1alpha1.Release, report statusReport) {
	if report.LedgerBehind {
		p.row(1, "The ledger has lost records (ledger_behind). An admin must put the intact ledger back, or run: kubectl writ recover")
	}
	stops, _ := stopsOf(release, report.Stops)
	if len(stops) == 0 {
		return
	}
	p.row(1, count(len(stops), "stop")+":")
	for _, stop := range stops[:min(len(stops), shownRows)] {
		p.row(2, stopWords(stop.Spec), "by "+stop.Status.By, p.relative(stop.CreationTimestamp), stop.Spec.Reason)
	}
	if len(stops) > shownRows {
		p.row(2, "List them all with: "+c.command("get", stopsResource.GroupResource().String()))
	}
	p.row(2, "Lift the first with: "+c.command("writ", "resume", stopWords(stops[0].Spec)))
}

func (c *cluster) describeUnknown(p *page, release string, all []ledgerv1.Operation) {
	unknown := slices.DeleteFunc(slices.Clone(all), func(o ledgerv1.Operation) bool { return o.Spec.Release != release })
	if len(unknown) == 0 {
		return
	}
	p.row(1, count(len(unknown), "write")+" of unknown outcome:")
	for _, operation := range unknown[:min(len(unknown), shownRows)] {
		p.row(2, operation.Name, summary(operation.Spec), operation.Status.Note)
	}
	if len(unknown) > shownRows {
		selector := ledgerv1.LabelState + "=" + string(spec.Unknown)
		p.row(2, "List them all with: "+c.command("get", operationsResource.GroupResource().String(), "-l", selector))
	}
	p.row(2, "Look in the provider's books, then run: "+c.command("writ", "resolve", unknown[0].Name))
}
