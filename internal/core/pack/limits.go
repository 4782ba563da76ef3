package pack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

func (l *loader) loadLimits() {
	names := uniqueIDs{}
	for i, limit := range l.Spec.Limits {
		path := fmt.Sprintf("limits[%d]", i)
		names.add(&l.faults, path+".name", limit.Name)
		checkDuration(&l.faults, path+".window", limit.Window)
		l.checkGate(path+".gate", limit.Gate)
		l.checkCeilings(path, limit)
		kind, perSubject := strings.CutPrefix(limit.Per, spec.PerSubject)
		if !perSubject {
			checkEnum(&l.faults, path+".per", limit.Per, spec.PerRelease, spec.PerUser, spec.PerSubject+"TYPE")
		}
		if len(limit.Capabilities) == 0 {
			l.faults.Addf(path+".capabilities", "is empty; name the writes that count")
		}
		limit.Capabilities = l.toolIDs(path+".capabilities", limit.Capabilities)
		l.Limits = append(l.Limits, limit)
		for j, id := range limit.Capabilities {
			at := fmt.Sprintf("%s.capabilities[%d]", path, j)
			switch tool := l.Tools[id]; {
			case tool == nil, l.HasPolicy() && !l.isPinned:
			case !tool.IsWrite():
				l.faults.Addf(at, "%s is a read, and limits count writes; bound reads with runs.budget", id)
			case len(limit.Amount) > 0 && tool.Binding.Amount == nil:
				l.faults.Addf(at, "%s has no amount to add up; give its binding one", id)
			case perSubject:
				l.requireSubject(at, tool, kind)
			}
		}
	}
}

func (l *loader) checkCeilings(path string, limit spec.Limit) {
	const maxUnits = 900_000_000_000
	if limit.Calls == nil && len(limit.Amount) == 0 {
		l.faults.Addf(path, "limits nothing; set calls, amount or both")
	}
	if limit.Calls != nil && *limit.Calls < 0 {
		l.faults.Addf(path+".calls", "must not be negative")
	}
	for _, currency := range slices.Sorted(maps.Keys(limit.Amount)) {
		if units := limit.Amount[currency]; !CurrencyPattern.MatchString(currency) || units < 0 || units > maxUnits {
			l.faults.Addf(path+".amount."+currency, "must be a currency such as INR, with an amount from 0 to %d", maxUnits)
		}
	}
}

func (l *loader) requireSubject(path string, tool *Tool, kind string) {
	if !l.knowsSubject(tool, kind) {
		l.faults.Addf(path, "%s names no %s in its arguments, and runs are tied to none; add it to the binding's subjects", tool.ID, kind)
	}
}

// knowsSubject reports whether a call of the tool has a subject of this type before it is sent.
func (l *loader) knowsSubject(tool *Tool, kind string) bool {
	_, tied := l.Ties[kind]
	subjects := slices.Concat(tool.Binding.Subjects, tool.Policy.Mentions)
	return tied || slices.ContainsFunc(subjects, func(s Named) bool { return s.Name == kind && s.Root == RootArgs })
}
