package runs

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/ledger"
)

// CodeStopNoMatch refuses a stop whose name stands for nothing, or for several things.
const CodeStopNoMatch = "stop_no_match"

const (
	// stopLookupTimeout is the longest that looking up a name may delay a stop.
	stopLookupTimeout = 5 * time.Second
	nearestShown      = 5
)

// StopTargets maps the id of each thing in one scope, which a stop's key holds, to its other names.
type StopTargets map[string][]string

// Add adds an id, and names for it.
func (t StopTargets) Add(id string, names ...string) { t[id] = append(t[id], names...) }

// AddServiceAccounts adds accounts under the names that Kubernetes gives them.
func (t StopTargets) AddServiceAccounts(namespace string, accounts []string) {
	for _, account := range accounts {
		t.Add(account, "system:serviceaccount:"+namespace+":"+account, namespace+"/"+account)
	}
}

var (
	// kindPrefix is what kubectl get -o name puts before a name.
	kindPrefix  = regexp.MustCompile(`^(capability|release|serviceaccount|run)(\.[a-z.]+)?/`)
	punctuation = regexp.MustCompile(`[^\pL\pN]+`)
)

// foldName makes equal the names that differ only in case or punctuation, as tools.Pay@1.0.0 and tools-pay-1.0.0 do.
func foldName(name string) string { return punctuation.ReplaceAllString(strings.ToLower(name), "-") }

// matching returns the ids that a name stands for, sorted. An exact match hides the looser ones.
func (t StopTargets) matching(name string) (ids []string) {
	if _, isID := t[name]; isID {
		return []string{name}
	}
	for _, fold := range []func(string) string{strings.TrimSpace, foldName} {
		wanted := fold(name)
		for id, names := range t {
			if fold(id) == wanted || slices.ContainsFunc(names, func(other string) bool { return fold(other) == wanted }) {
				ids = append(ids, id)
			}
		}
		if len(ids) > 0 {
			break
		}
	}
	slices.Sort(ids)
	return ids
}

func (t StopTargets) nearest(name string) (ids []string) {
	distances, name := map[string]int{}, foldName(name)
	for id, names := range t {
		ids, distances[id] = append(ids, id), levenshtein.ComputeDistance(name, foldName(id))
		for _, other := range names {
			distances[id] = min(distances[id], levenshtein.ComputeDistance(name, foldName(other)))
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(distances[a]-distances[b], cmp.Compare(a, b)) })
	return ids[:min(len(ids), nearestShown)]
}

// ResolveStop returns the id that a person means by halt.Name, and any warning for them. It adds what the ledger
// knows to targets, which holds what the cluster declares. If the ledger cannot tell, the name is taken as it is.
func (s *Service) ResolveStop(ctx context.Context, halt Halt, namespace string, targets StopTargets) (id, warning string, err error) {
	if err := halt.check(); err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(ctx, stopLookupTimeout)
	defer cancel()

	name, _, _ := strings.Cut(kindPrefix.ReplaceAllString(halt.Name, ""), "@sha256:")
	var ids []string
	switch halt.Scope {
	case model.StopNamespace, model.StopRun:
		return name, "", nil
	case model.StopUser:
		name = halt.Name
		ids, err = s.userIDs(ctx, halt.Tenant, name)
	default:
		err = s.addRecordedTargets(ctx, halt, namespace, targets)
		ids = targets.matching(name)
	}
	if err != nil {
		s.log.Error(err, "Could not look up the target of a stop", "scope", halt.Scope)
	}

	noMatch := func(fix, format string, args ...any) (string, string, error) {
		return "", "", failure(http.StatusBadRequest, CodeStopNoMatch, fix, "Nothing was stopped. "+format, args...)
	}
	const stopAll = "To hold every call, stop the namespace."
	switch {
	case len(ids) == 1:
		return ids[0], "", nil
	case len(ids) > 1:
		return noMatch("Stop each that you mean.", "%q could be the %s %s.", name, halt.Scope, strings.Join(ids, " or "))
	case err != nil || s.guard.Hold() != nil:
		return name, fmt.Sprintf("the name could not be checked against the ledger, so a stop holds calls only if %q is the %s's exact id",
			name, halt.Scope), nil
	case halt.Scope == model.StopUser:
		return name, fmt.Sprintf("no user named %q has called in this namespace, so a stop holds calls only if that is the exact id in "+
			"their token; see who has called with: kubectl get runs.ledger.writ.dev -n %s", name, namespace), nil
	case len(targets) == 0:
		return noMatch("Check the namespace. "+stopAll, "Writ knows of no %s in %s.", halt.Scope, namespace)
	}
	return noMatch(stopAll, "Writ knows of no %s %q in %s. The nearest: %s.", halt.Scope, name, namespace, strings.Join(targets.nearest(name), ", "))
}

// addRecordedTargets includes what has been deleted or replaced, since open runs may still use it.
func (s *Service) addRecordedTargets(ctx context.Context, halt Halt, namespace string, targets StopTargets) error {
	if halt.Scope == model.StopCapability {
		definitions, err := s.ledger.CapabilityNames(ctx, halt.Tenant)
		for _, definition := range definitions {
			targets.Add(definition.ID, append(pack.ToolNames(definition), definition.ID+"@"+definition.Version)...)
		}
		return err
	}
	releases, err := s.ledger.Releases(ctx, halt.Tenant)
	for _, release := range releases {
		if halt.Scope == model.StopRelease {
			targets.Add(release)
			continue
		}
		history, unread := s.ledger.History(ctx, halt.Tenant, release)
		err = cmp.Or(err, unread)
		for _, event := range history {
			if event.Environment != nil {
				targets.AddServiceAccounts(namespace, event.Environment.Release.ServiceAccounts)
			}
		}
	}
	return err
}

// userIDs returns name if a run acted for a user with that id, or else the ids of those who had it in a token.
func (s *Service) userIDs(ctx context.Context, tenant, name string) (ids []string, err error) {
	switch runs, err := s.ledger.RunsOf(ctx, tenant, ledger.User{ID: name}); {
	case err != nil:
		return nil, err
	case len(runs) > 0:
		return []string{name}, nil
	}
	users, err := s.ledger.UsersNamed(ctx, tenant, isUsername(name))
	if err != nil {
		return nil, err
	}
	for _, user := range users {
		ids = append(ids, user.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
