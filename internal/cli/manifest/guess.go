package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/redact"
)

// guesses are the parts that a bare pack lacks, as inferred from the names in it.
type guesses struct {
	Bindings []*bindingGuess
	// Unprovided are requirements that neither a tool nor the token seems to meet.
	Unprovided []string
	// TokenKeys are requirements too, so a token that lacks one allows nothing.
	// OpenKeys get no source, since a wrong one could silence a rule that denies.
	TokenKeys, OpenKeys []string
	Intents             []string
	Guardrails          []string

	CardRedactions, OpenRedactions []string
}

type bindingGuess struct {
	Capability string
	Write      bool
	Subject    string
	// Context maps request.context keys to arguments.
	Context  map[string]string
	Evidence []string
	Amount   *spec.Amount
	Decision *spec.DecisionOutcomes

	// arguments are the ones that the tool's permissions constrain. A bare pack names no others.
	arguments []string
}

func guess(p *pack.Pack) *guesses {
	g := &guesses{}
	for _, tool := range p.PermittedTools() {
		g.Bindings = append(g.Bindings, guessBinding(p, tool))
	}
	keys, requirements := contextKeys(p), requirementsOf(p)
	for _, key := range keys {
		switch {
		case slices.Contains(requirements, key):
			g.TokenKeys = append(g.TokenKeys, key)
		case !g.bindToArgument(key):
			g.OpenKeys = append(g.OpenKeys, key)
		}
	}
	for _, name := range requirements {
		if !slices.Contains(keys, name) && !g.assignEvidence(name) {
			g.Unprovided = append(g.Unprovided, name)
		}
	}
	g.guessSubjects(p)
	for _, rule := range p.Rules {
		g.Intents = append(g.Intents, rule.AppliesTo.Intent)
	}
	g.Intents = sortedNames(g.Intents)

	declared := p.Doc.PolicyLayer.Guardrails
	g.Guardrails = sortedNames(slices.Concat(declared.MustRefuse, declared.MustEscalate))
	for _, name := range sortedNames(declared.RedactionRules) {
		switch {
		case slices.Contains(redact.Builtins(), name):
		case slices.Contains([]string{"card", "card number", "credit card number", "payment card"}, strings.Join(words(name), " ")):
			g.CardRedactions = append(g.CardRedactions, name)
		default:
			g.OpenRedactions = append(g.OpenRedactions, name)
		}
	}
	return g
}

func guessBinding(p *pack.Pack, tool *pack.Tool) *bindingGuess {
	b := &bindingGuess{Capability: tool.ID, Write: tool.IsWrite(), Context: map[string]string{}}
	if !b.Write {
		return b
	}
	for _, constraint := range tool.Constraints {
		b.arguments = append(b.arguments, constraint.Argument)
	}
	b.arguments = slices.DeleteFunc(sortedNames(b.arguments), func(name string) bool { return !fieldName.MatchString(name) })
	currency := p.Doc.PackMeta.EnvironmentDefaults.Currency
	if argument, ok := closest("amount", b.arguments); ok && pack.CurrencyPattern.MatchString(currency) {
		inMinorUnits := sharedWords(argument, "cents paise pence minor") > 0
		b.Amount = &spec.Amount{From: "args." + argument, Currency: currency, MinorUnits: inMinorUnits}
	}
	keys := slices.Sorted(maps.Keys(p.Decisions))
	key, ok := closest(tool.ID, keys)
	if len(keys) == 1 {
		key, ok = keys[0], true
	}
	if ok {
		b.Decision = guessOutcomes(key, p.Decisions[key].AllowedOutcomes)
	}
	return b
}

func guessOutcomes(key string, outcomes []string) *spec.DecisionOutcomes {
	allowed, canAllow := closest("approved approve allowed allow granted accepted executed applied completed done", outcomes)
	refused, canRefuse := closest("denied deny refused refuse rejected reject declined blocked", outcomes)
	escalated, _ := closest("escalated escalate", outcomes)
	if !canAllow || !canRefuse {
		return nil
	}
	return &spec.DecisionOutcomes{Key: key, Allowed: allowed, Refused: refused, Escalated: escalated}
}

// bindToArgument binds a context key to the argument with a similar name, in each write that has one.
func (g *guesses) bindToArgument(key string) (bound bool) {
	for _, b := range g.Bindings {
		if argument, ok := closest(key, b.arguments); ok {
			b.Context[key], bound = argument, true
		}
	}
	return bound
}

// assignEvidence assigns evidence to the read with the most similar name.
func (g *guesses) assignEvidence(name string) bool {
	reads := map[string]*bindingGuess{}
	for _, b := range g.Bindings {
		if !b.Write {
			reads[b.Capability] = b
		}
	}
	id, ok := closest(name, slices.Sorted(maps.Keys(reads)))
	if ok {
		reads[id].Evidence = append(reads[id].Evidence, name)
	}
	return ok
}

// guessSubjects assumes that all evidence and decisions are about the one entity that their names mention most.
func (g *guesses) guessSubjects(p *pack.Pack) {
	bindings := slices.DeleteFunc(slices.Clone(g.Bindings), func(b *bindingGuess) bool { return !b.Write && b.Evidence == nil })
	var names []string
	for _, b := range bindings {
		names = append(append(names, b.Capability), b.Evidence...)
	}
	entities := slices.DeleteFunc(sortedNames(p.Doc.IntelligenceRefs.IdentityLayer.CEIDNamespaces),
		func(name string) bool { return !fieldName.MatchString(name) })
	subject, _ := closest(strings.Join(names, " "), entities)
	for _, b := range bindings {
		b.Subject = subject
	}
}

// contextKeys lists the request.context keys that the document reads.
func contextKeys(p *pack.Pack) []string {
	var keys []string
	for _, rule := range p.Rules {
		keys = append(keys, rule.Condition.Keys...)
	}
	for _, gate := range p.Gates {
		keys = append(keys, gate.Condition.Keys...)
	}
	for _, decision := range p.Decisions {
		for _, logic := range decision.Eligibility {
			keys = append(keys, logic.Keys...)
		}
	}
	return sortedNames(keys)
}

func requirementsOf(p *pack.Pack) []string {
	var names []string
	for _, rule := range p.Rules {
		names = append(names, rule.Then.Requires...)
	}
	for _, decision := range p.Decisions {
		names = append(names, decision.RequiredEvidence...)
	}
	return sortedNames(names)
}

func sortedNames(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

var (
	fieldName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	word      = regexp.MustCompile(`\p{Lu}+\p{Ll}*|\pL+`)
)

// words splits a name at punctuation and at capitals, and drops plural endings.
func words(name string) []string {
	found := word.FindAllString(name, -1)
	for i, w := range found {
		found[i] = strings.TrimSuffix(strings.ToLower(w), "s")
	}
	return found
}

// sharedWords counts the words of a that b has too.
func sharedWords(a, b string) int {
	theirs := words(b)
	// Most arguments end in "id", so it says nothing of which is meant.
	return len(slices.DeleteFunc(words(a), func(w string) bool { return w == "id" || !slices.Contains(theirs, w) }))
}

// closest returns the candidate that shares most words with name, unless there is a tie.
func closest(name string, candidates []string) (best string, ok bool) {
	most := 0
	for _, candidate := range candidates {
		switch n := sharedWords(name, candidate); {
		case n > most:
			most, best, ok = n, candidate, true
		case n == most:
			best, ok = "", false
		}
	}
	return best, ok
}
