package pack

import (
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// OperationArgument is the value in reconcile.args that stands for the operation's id.
const OperationArgument = "operation"

// StatusQuery is a spec.Reconcile, prepared.
type StatusQuery struct{ Applied, NotFound []AnswerMatch }

func (c *Capability) loadRecovery(faults *contract.Faults) {
	d := c.Spec
	checkDuration(faults, "idempotency.deduplicates", d.Idempotency.Deduplicates)
	switch {
	case (d.Reconcile != nil || d.CompensatedBy != "") && !d.Risk.IsWrite():
		faults.Addf("risk.effect", "is none, so there is nothing to reconcile or compensate")
	case d.Idempotency.Deduplicates != "" && d.Idempotency.Header == "" && d.Idempotency.KeyArgument == "":
		faults.Addf("idempotency.deduplicates", "the provider gets no key to deduplicate by; set header or keyArgument")
	case d.Idempotency.Deduplicates != "" && d.Reconcile != nil:
		faults.Addf("idempotency.deduplicates", "would never be used, since reconcile finds out without sending again; remove one")
	case d.CompensatedBy != "" && d.CompensatedBy == d.ID:
		faults.Addf("compensatedBy", "names this capability itself; name the one that undoes it")
	}
	if d.Reconcile != nil {
		var inQuery contract.Faults
		c.loadStatusQuery(&inQuery)
		*faults = append(*faults, inQuery.Under("reconcile")...)
	}
}

func (c *Capability) loadStatusQuery(faults *contract.Faults) {
	s := c.Spec.Reconcile
	// The query is checked as a read that takes any arguments.
	query := &Capability{}
	query.Spec.HTTP, query.Spec.MCP, query.Spec.Risk.Effect = s.HTTP, s.MCP, "query"
	if s.MCP.Kind() != spec.KindTool {
		faults.Addf("mcp", "a status query must name a tool")
		return
	}
	query.checkOperation(faults)
	c.Query = &StatusQuery{Applied: query.matches(faults, "applied", s.Applied), NotFound: query.matches(faults, "notFound", s.NotFound)}
	checkDuration(faults, "notFoundAfter", s.NotFoundAfter)
	switch {
	case (s.HTTP == nil) != (c.Spec.HTTP == nil):
		faults.Addf("http", "must be set if, and only if, the write is an HTTP request, since both use one connection")
	case s.HTTP != nil && !slices.Contains([]string{"GET", "HEAD", "POST"}, s.HTTP.Method):
		faults.Addf("http.method", "must be GET, HEAD or POST; the query is a read")
	case s.HTTP != nil && s.HTTP.Method == c.Spec.HTTP.Method && s.HTTP.Path == c.Spec.HTTP.Path, s.MCP != nil && *s.MCP == *c.Spec.MCP:
		faults.Addf("", "is the write itself, which is never sent again to find out; name a read")
	case len(s.Applied) == 0 || len(s.Args) == 0:
		faults.Addf("", "needs args that identify the write, and applied")
	case (len(s.NotFound) == 0) != (s.NotFoundAfter == ""):
		faults.Addf("notFoundAfter", "and notFound go together: say how long the provider can take to show a write")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Args)) {
		switch field, isArgument := strings.CutPrefix(s.Args[name], RootArgs+"."); {
		case isArgument && c.Input.MayHave(strings.Split(field, ".")):
		case s.Args[name] == OperationArgument && c.Spec.Idempotency.Header != "":
		default:
			faults.Addf("args."+name, "must be args.FIELD for an argument of the write, or operation if idempotency.header is set")
		}
	}
	if s.HTTP != nil {
		for _, placeholder := range placeholderPattern.FindAllStringSubmatch(s.HTTP.Path, -1) {
			if s.Args[placeholder[1]] == "" && s.HTTP.FixedArguments()[placeholder[1]] == nil {
				faults.Addf("http.path", "argument %q is not among reconcile.args", placeholder[1])
			}
		}
	}
}
