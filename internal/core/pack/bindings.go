package pack

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/jsonlogic"
)

const defaultMaxAge = 10 * time.Minute

// The roots of a Path.
const (
	RootArgs   = "args"
	RootResult = "result"
)

// Path locates a value in a call's arguments or result.
type Path struct {
	Root   string
	Fields []string
}

func (p Path) String() string { return strings.Join(append([]string{p.Root}, p.Fields...), ".") }

// Named is a path with the subject type, context key or fact that it gives.
type Named struct {
	Name string
	Path
}

// Binding is a spec.Binding, prepared. Its lists are sorted by name.
type Binding struct {
	Task     string
	Subjects []Named
	Context  []Named
	Evidence []Yield
	Amount   *Amount
	// Decision and Outcomes are nil for a call that makes no decision.
	Decision      *DecisionRules
	Outcomes      *spec.DecisionOutcomes
	Relationships []spec.Relationship
	// Executes is set for onApproval: Execute.
	Executes   bool
	ReviewGate string

	path string
}

// Yield is evidence that a tool's result can provide.
type Yield struct {
	Name   string
	MaxAge time.Duration
	When   *jsonlogic.Expr
	Fields []Path
	// Facts are the values that must agree with those of other reads.
	Facts       []Named
	KeepOnError bool
}

// Amount locates the money in a call's arguments.
type Amount struct {
	From Path
	// Currency is the code, unless CurrencyFrom locates it.
	Currency     string
	CurrencyFrom *Path
	MinorUnits   bool
}

var (
	// CurrencyPattern matches an ISO 4217 code.
	CurrencyPattern    = regexp.MustCompile(`^[A-Z]{3}$`)
	subjectTypePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
)

func (l *loader) loadBindings() {
	l.yields = map[string][]*Tool{}
	capabilities := uniqueIDs{}
	for i, s := range l.Spec.Bindings {
		path := fmt.Sprintf("bindings[%d]", i)
		binding := l.binding(path, s)
		if tool := l.tool(path+".capability", s.Capability); tool != nil && capabilities.add(&l.faults, path+".capability", tool.ID) {
			binding.Task = cmp.Or(s.Task, tool.ID)
			tool.Binding = binding
			for _, yield := range binding.Evidence {
				l.yields[yield.Name] = append(l.yields[yield.Name], tool)
			}
		}
	}
}

func (l *loader) binding(path string, s spec.Binding) Binding {
	binding := Binding{
		Relationships: s.Relationships,
		Executes:      s.OnApproval == spec.OnApprovalExecute, ReviewGate: s.ReviewGate, path: path,
	}
	checkOptionalEnum(&l.faults, path+".onApproval", s.OnApproval, spec.OnApprovalWait, spec.OnApprovalExecute)
	for _, kind := range slices.Sorted(maps.Keys(s.Subjects)) {
		at := path + ".subjects." + kind
		l.checkSubjectType(at, kind)
		binding.Subjects = append(binding.Subjects, Named{kind, l.path(at, s.Subjects[kind], RootArgs, RootResult)})
	}
	for _, key := range slices.Sorted(maps.Keys(s.Context)) {
		l.Sources[key] = Source{Kind: FromArguments}
		binding.Context = append(binding.Context, Named{key, l.path(path+".context."+key, s.Context[key], RootArgs)})
	}
	names := uniqueIDs{}
	for i, evidence := range s.Evidence {
		at := fmt.Sprintf("%s.evidence[%d]", path, i)
		names.add(&l.faults, at+".name", evidence.Name)
		binding.Evidence = append(binding.Evidence, l.yield(at, evidence))
	}
	if s.Amount != nil {
		binding.Amount = l.amount(path+".amount", *s.Amount)
	}
	if s.Decision != nil {
		binding.Decision, binding.Outcomes = l.decision(path+".decision.key", s.Decision.Key), s.Decision
		l.checkOutcomes(path+".decision", binding)
	}
	return binding
}

func (l *loader) checkSubjectType(path, kind string) {
	if !subjectTypePattern.MatchString(kind) {
		l.faults.Addf(path, "%q is not a subject type; use a letter, then up to 63 letters, digits, _ or -", kind)
	}
}

func (l *loader) path(at, text string, roots ...string) Path {
	parts := strings.Split(text, ".")
	if !slices.Contains(roots, parts[0]) || slices.Contains(parts, "") {
		l.faults.Addf(at, "%q is not a path here; write %s.FIELD", text, strings.Join(roots, ".FIELD or "))
	}
	return Path{Root: parts[0], Fields: parts[1:]}
}

func (l *loader) yield(path string, s spec.Evidence) Yield {
	checkDuration(&l.faults, path+".maxAge", s.MaxAge)
	yield := Yield{Name: s.Name, KeepOnError: s.KeepOnError, MaxAge: s.MaxAge.Or(defaultMaxAge)}
	yield.When = resultLogic(&l.faults, path+".when", s.When)
	for i, field := range s.Fields {
		yield.Fields = append(yield.Fields, l.path(fmt.Sprintf("%s.fields[%d]", path, i), field, RootResult))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Facts)) {
		yield.Facts = append(yield.Facts, Named{name, l.path(path+".facts."+name, s.Facts[name], RootResult)})
	}
	return yield
}

func (l *loader) amount(path string, s spec.Amount) *Amount {
	amount := &Amount{From: l.path(path+".from", s.From, RootArgs), MinorUnits: s.MinorUnits}
	switch {
	case CurrencyPattern.MatchString(s.Currency):
		amount.Currency = s.Currency
	case strings.HasPrefix(s.Currency, RootArgs+"."):
		amount.CurrencyFrom = new(l.path(path+".currency", s.Currency, RootArgs))
	default:
		l.faults.Addf(path+".currency", "%q is not a currency; write a code such as INR, or args.FIELD", s.Currency)
	}
	return amount
}

func (l *loader) checkOutcomes(path string, binding Binding) {
	if binding.Decision == nil {
		return
	}
	check := func(field, outcome string) {
		if allowed := binding.Decision.AllowedOutcomes; !slices.Contains(allowed, outcome) {
			l.faults.Addf(path+"."+field, "%q is not among the decision's allowed_outcomes: %s", outcome, strings.Join(allowed, ", "))
		}
	}
	check("allowed", binding.Outcomes.Allowed)
	check("refused", binding.Outcomes.Refused)
	if binding.Outcomes.Escalated != "" {
		check("escalated", binding.Outcomes.Escalated)
	}
}

// Yielders returns the permitted tools whose results can provide this evidence.
func (p *Pack) Yielders(name string) []*Tool {
	return slices.DeleteFunc(p.PermittedTools(), func(tool *Tool) bool {
		return !tool.IdentifiesAs(name) && !slices.ContainsFunc(tool.Binding.Evidence, func(yield Yield) bool { return yield.Name == name })
	})
}

// HasSubject reports whether any binding, lookup or identity names subjects of this type.
func (p *Pack) HasSubject(kind string) bool {
	if p.HasPolicy() && (p.Policy.Lookups[kind] != nil || slices.Contains(p.Identities(), kind)) {
		return true
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Tools)), func(tool *Tool) bool { return tool.Binding.HasSubject(kind) })
}
