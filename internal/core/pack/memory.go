package pack

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writ-dev/writ/api/spec"
)

// MaxPredicates bounds how much can be remembered of one subject.
const MaxPredicates = 64

const memoryPolicyPath = "document.memory_layer.memory_policy"

var predicatePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,63}$`)

// Memory is what a pack lets its runs remember.
type Memory struct {
	Predicates map[string]Predicate
	// Lifetimes has the time to live of each tier.
	Lifetimes map[string]time.Duration
	// Consent has no Kind if no predicate is personal.
	Consent Source
}

// Predicate is one kind of fact.
type Predicate struct {
	Tier     string
	Personal bool
	// VerifiedBy has no Kind if only people can verify a value.
	VerifiedBy Source
}

func (l *loader) loadMemory() {
	given := l.Spec.Memory
	if given == nil {
		return
	}
	l.Memory = &Memory{Predicates: map[string]Predicate{}, Lifetimes: map[string]time.Duration{}}
	l.loadLifetimes()
	l.checkGate("memory.reviewGate", given.ReviewGate)
	if len(l.Identities()) == 0 {
		l.faults.Addf("memory", "is kept about the subjects that a run is tied to, and there are none; set runs.subjects or identify")
	}
	if len(l.Doc.MemoryLayer.MemoryPolicy.WriteClassesAllowed) == 0 {
		l.faults.Addf(memoryPolicyPath+".write_classes_allowed",
			"is empty, so nothing could be remembered; add a class, or remove spec.memory")
	}
	if count := len(given.Predicates); count == 0 || count > MaxPredicates {
		l.faults.Addf("memory.predicates", "must hold from 1 to %d", MaxPredicates)
	}
	if given.Consent != "" {
		source, ok := l.source(given.Consent)
		l.Memory.Consent = source
		if !ok || (source.Kind != FromToken && len(source.Fields) == 0) {
			l.faults.Addf("memory.consent",
				"%q cannot show consent; write token.CLAIM, or evidence.NAME.FIELD with a NAME that a binding yields", given.Consent)
		}
		l.checkTiedEvidence("memory.consent", source)
		l.Claims = slices.Compact(slices.Sorted(slices.Values(l.Claims)))
	}
	names := uniqueIDs{}
	for i, predicate := range given.Predicates {
		if path := fmt.Sprintf("memory.predicates[%d]", i); names.add(&l.faults, path+".name", predicate.Name) {
			l.loadPredicate(path, predicate)
		}
	}
}

func (l *loader) loadLifetimes() {
	ttls := l.Doc.MemoryLayer.MemoryPolicy.TierTTLs
	texts := map[string]string{"working": ttls.Working, "episodic": ttls.Episodic, "semantic": ttls.Semantic, "durable": ttls.Durable}
	for _, tier := range slices.Sorted(maps.Keys(texts)) {
		if l.Memory.Lifetimes[tier] = parseLifetime(texts[tier]); l.Memory.Lifetimes[tier] == 0 {
			l.faults.Addf(memoryPolicyPath+".tier_ttls."+tier,
				"%q is not a lifetime; write it like 30m, 12h or 365d, up to 100 years", texts[tier])
		}
	}
}

// parseLifetime returns 0 for what it cannot read.
func parseLifetime(text string) time.Duration {
	const day, maxDays = 24 * time.Hour, 36500
	lifetime := spec.Duration(text).Or(0)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			lifetime = time.Duration(days) * day
		}
	}
	if lifetime > maxDays*day {
		return 0
	}
	return lifetime
}

func (l *loader) loadPredicate(path string, given spec.Predicate) {
	predicate := Predicate{Tier: cmp.Or(given.Tier, "semantic"), Personal: !given.NotPersonal}
	checkEnum(&l.faults, path+".tier", predicate.Tier, slices.Sorted(maps.Keys(l.Memory.Lifetimes))...)
	if !predicatePattern.MatchString(given.Name) {
		l.faults.Addf(path+".name", "%q must start with a letter, and hold at most 64 letters, digits and . _ -", given.Name)
	}
	switch {
	case !predicate.Personal:
	case !l.Doc.MemoryLayer.MemoryPolicy.ConsentGating.PIIWriteBackAllowed:
		l.faults.Addf(path, "is personal data, and the document's pii_write_back_allowed is false; allow that, or set notPersonal")
	case l.Spec.Memory.Consent == "":
		l.faults.Addf(path, "is personal data, and nothing shows consent; set memory.consent, or notPersonal")
	}
	switch source, ok := l.source(given.VerifiedBy); {
	case given.VerifiedBy == "" && l.Spec.Memory.ReviewGate == "":
		l.faults.Addf(path, "could never be promoted; set its verifiedBy, or memory.reviewGate")
	case given.VerifiedBy == "":
	case !ok || len(source.Fields) == 0:
		l.faults.Addf(path+".verifiedBy",
			"%q cannot verify a value; write evidence.NAME.FIELD with a NAME that a binding yields", given.VerifiedBy)
	default:
		predicate.VerifiedBy = source
		l.checkTiedEvidence(path+".verifiedBy", source)
	}
	l.Memory.Predicates[given.Name] = predicate
}

// checkTiedEvidence refuses evidence that never concerns a subject in runs.subjects, since memory is kept only for those.
func (l *loader) checkTiedEvidence(path string, source Source) {
	if source.Kind != FromEvidence {
		return
	}
	for _, tool := range l.yields[source.Name] {
		if slices.ContainsFunc(l.Identities(), tool.Binding.HasSubject) {
			return
		}
	}
	l.faults.Addf(path, "no binding that yields %s names a subject that runs are tied to, so it could never count; add one", source.Name)
}
