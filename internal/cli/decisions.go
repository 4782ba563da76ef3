package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/internal/core/graph"
)

// spanFlags adds --since and --until.
func spanFlags(cmd *cobra.Command, since, until *string) {
	cmd.Flags().StringVar(since, "since", "", "leave out decisions before this date (UTC), RFC 3339 time, or time ago such as 24h")
	cmd.Flags().StringVar(until, "until", "", "leave out decisions from this date, time or time ago onwards")
}

// absoluteTime turns a duration such as 24h into the time that long ago. The server parses any other text.
func (c *cluster) absoluteTime(text string) string {
	if ago, err := time.ParseDuration(text); err == nil {
		return c.now().Add(-ago).UTC().Format(time.RFC3339)
	}
	return text
}

// decisionFilter is a flag that selects by a field of the context graph.
type decisionFilter struct {
	flag   string
	field  graph.Field
	usage  string
	values []string
}

// check fails for a value that no decision could have, which would otherwise pass for a search that found nothing.
func (f *decisionFilter) check(value string) error {
	switch {
	case (f.field == graph.ByVerdict || f.field == graph.ByWould) && !slices.Contains(spec.Verdicts(), spec.Verdict(value)):
		return fmt.Errorf("--%s: %q is not a verdict; use any of %v", f.flag, value, spec.Verdicts())
	case f.field == graph.ByPack && !strings.Contains(value, "@"):
		return fmt.Errorf("--%s: %q has no version; write it as id@version", f.flag, value)
	}
	return nil
}

func decisionFilters() []*decisionFilter {
	return []*decisionFilter{
		{flag: "search", field: ledgerv1.FieldSearch, usage: "that this text finds: a bare id, a name, an approver, a tool or a rule"},
		{flag: "subject", field: graph.BySubject, usage: "about this subject, as type:id"},
		{flag: "rule", field: graph.ByRule, usage: "in which this rule had a say"},
		{flag: "fired", field: ledgerv1.FieldFired, usage: "to which this rule objected"},
		{flag: "lookup", field: ledgerv1.FieldLookup, usage: "that are a rule's lookup (true), or are not (false)"},
		{flag: "bundle", field: graph.ByBundle, usage: "in which this policy bundle had a say"},
		{flag: "pack", field: graph.ByPack, usage: "under this pack, as id@version"},
		{flag: "approver", field: graph.ByApprover, usage: "that this user approved"},
		{flag: "verdict", field: graph.ByVerdict, usage: "with this verdict, such as refuse"},
		{flag: "outcome", field: graph.ByOutcome, usage: "with this effect, such as unknown, or this outcome of their DecisionSpec"},
		{flag: "snapshot", field: graph.BySnapshot, usage: "whose evidence has this digest"},
		{flag: "intent", field: graph.ByIntent, usage: "in runs with this intent"},
		{flag: "key", field: graph.ByKey, usage: "with this decision key"},
		{flag: "release", field: graph.ByRelease, usage: "under this Release"},
		{flag: "exception", field: graph.ByException, usage: "that departed from this rule"},
		{flag: "later-outcome", field: graph.ByLaterOutcome, usage: "with a later outcome of this name or assessment"},
		{flag: "would", field: graph.ByWould, usage: "that went ahead under Observe, and would have got this verdict"},
		{flag: "would-by", field: graph.ByWouldBy, usage: "that went ahead under Observe, in spite of this rule or code"},
		{flag: "precedent", field: graph.ByPrecedent, usage: "that cite this decision"},
	}
}

func decisionsCommand(c *cluster) *cobra.Command {
	const most = 5000
	var since, until, token string
	var limit int
	cmd := &cobra.Command{
		Use:   "decisions",
		Short: "Find decisions by subject, rule, policy, approver, outcome, evidence and time",
		Long:  "List the decisions that match every flag, oldest first. A flag may be repeated, and each value must then match.",
		Example: `  kubectl writ decisions --subject order:881
  kubectl writ decisions --bundle POLICY_RETURNS_V4 --approver finance-lead --since 2026-02-01 --until 2026-03-01`,
		Args: cobra.NoArgs,
	}
	filters := decisionFilters()
	for _, filter := range filters {
		cmd.Flags().StringArrayVar(&filter.values, filter.flag, nil, "only those "+filter.usage)
	}
	spanFlags(cmd, &since, &until)
	cmd.Flags().IntVar(&limit, "limit", 500, "the size of a page")
	cmd.Flags().StringVar(&token, "continue", "", "go on from the page that printed this token")
	c.addFleetFlag(cmd)
	return c.bind(cmd, func(ctx context.Context, _ []string) error {
		if limit < 1 || limit > most {
			return fmt.Errorf("--limit must be from 1 to %d; go on to the next page with --continue", most)
		}
		var selectors []fields.Selector
		for _, filter := range filters {
			for _, value := range filter.values {
				if err := filter.check(value); err != nil {
					return err
				}
				selectors = append(selectors, fields.OneTermEqualSelector(string(filter.field), value))
			}
		}
		for _, bound := range [][2]string{{ledgerv1.FieldSince, since}, {ledgerv1.FieldUntil, until}} {
			if bound[1] != "" {
				selectors = append(selectors, fields.OneTermEqualSelector(bound[0], c.absoluteTime(bound[1])))
			}
		}
		options := client.ListOptions{Fields: selectors, Limit: limit, Continue: token}
		if c.allNamespaces {
			return c.fleetDecisions(ctx, options)
		}
		list, err := client.Decisions.List(ctx, c.api, options)
		if err != nil {
			return err
		}
		if len(list.Items) == 0 && list.Continue == "" {
			c.notice("No decision in %s matches.", c.api.Namespace)
		}
		return c.printDecisions(list)
	}, "wide", "name")
}

// fleetDecisions fills one page from the namespaces in turn. Its token is a namespace, a slash, and that namespace's own token.
func (c *cluster) fleetDecisions(ctx context.Context, options client.ListOptions) error {
	from, token, valid := strings.Cut(options.Continue, "/")
	if options.Continue != "" && !valid {
		return errors.New("--continue is not a token that decisions -A printed; start again without it")
	}
	list := client.Page[ledgerv1.Decision]{Items: []ledgerv1.Decision{}}
	list.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("DecisionList"))
	_, failures := inFleet(ctx, c, withDeleted, func(c *cluster) (*struct{}, error) {
		namespace := c.api.Namespace
		if namespace < from || list.Continue != "" {
			return nil, errSkipNamespace
		}
		rest := client.ListOptions{Fields: options.Fields, Limit: options.Limit - len(list.Items)}
		if rest.Limit == 0 {
			list.Continue = namespace + "/"
			return nil, errSkipNamespace
		}
		if namespace == from {
			rest.Continue = token
		}
		page, err := client.Decisions.List(ctx, c.api, rest)
		if page.Continue != "" {
			list.Continue = namespace + "/" + page.Continue
		}
		if list.Items = append(list.Items, page.Items...); err == nil && len(page.Items) == 0 {
			return nil, errSkipNamespace
		}
		return nil, err
	})
	if len(list.Items) == 0 && list.Continue == "" && failures == nil {
		c.notice("No decision in any namespace matches.")
	}
	return errors.Join(c.printDecisions(list), failures)
}

func (c *cluster) printDecisions(list client.Page[ledgerv1.Decision]) error {
	if list.Continue != "" {
		defer c.notice("There are more. Repeat the command with --continue %s", list.Continue)
	}
	switch c.output {
	case "name":
		return c.show(c.out, func(p *page) {
			for _, d := range list.Items {
				p.line("decision.%s/%s", ledgerv1.GroupVersion.Group, d.Name)
			}
		})
	case "wide":
		return c.show(c.out, func(p *page) { p.decisions(list.Items, true, c.allNamespaces) })
	}
	return c.print(list, func(p *page) { p.decisions(list.Items, false, c.allNamespaces) })
}

func (p *page) decisions(items []ledgerv1.Decision, wide, withNamespace bool) {
	const narrow = 8
	row := func(namespace string, cells ...string) {
		if !wide {
			cells = cells[:narrow]
		}
		if withNamespace {
			cells = append([]string{namespace}, cells...)
		}
		p.filledRow(0, cells...)
	}
	if len(items) > 0 {
		row("NAMESPACE", "NAME", "TIME", "VERDICT", "CAPABILITY", "AMOUNT", "SUBJECTS", "REASON", "OUTCOME",
			"RULE", "APPROVERS", "USER", "PACK", "RUN")
	}
	for _, d := range items {
		row(d.Namespace, d.Name, d.CreationTimestamp.UTC().Format(time.RFC3339), d.Status.Verdict, d.Spec.ListedCapability(),
			d.Spec.Amount.String(), strings.Join(d.Spec.Subjects, ","), d.Status.ListedReason(), d.Status.Outcome,
			d.Status.Rule, strings.Join(d.Status.Approvers, ","), d.Spec.User, d.Spec.Pack, d.Spec.Run)
	}
}
