package stops

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/records"
	"github.com/writ-dev/writ/internal/store"
)

// CodeNoMatch refuses a stop whose name stands for nothing, or for several things.
const CodeNoMatch = "stop_no_match"

const (
	// lookupTimeout is the longest that looking up a name may delay a stop.
	lookupTimeout = 5 * time.Second
	nearestShown  = 5
)

// Targets maps the id of each thing in one scope, which a stop's key holds, to its other names.
type Targets map[string][]string

// Add adds an id, and names for it.
func (t Targets) Add(id string, names ...string) { t[id] = append(t[id], names...) }

// AddServiceAccounts adds accounts under the names that Kubernetes gives them.
func (t Targets) AddServiceAccounts(namespace string, accounts []string) {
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
func (t Targets) matching(name string) (ids []string) {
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

func (t Targets) nearest(name string) (ids []string) {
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

// Resolve returns the id that a person means by request.Name, and any warning for them. It adds what the ledger
// knows to targets, which holds what the cluster declares. If the ledger cannot tell, the name is taken as it is.
func (s *Service) Resolve(ctx context.Context, request Request, namespace string, targets Targets) (id, warning string, err error) {
	if err := request.check(); err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	name, _, _ := strings.Cut(kindPrefix.ReplaceAllString(request.Name, ""), "@sha256:")
	var ids []string
	switch request.Scope {
	case model.StopNamespace, model.StopRun:
		return name, "", nil
	case model.StopUser:
		name = request.Name
		ids, err = s.userIDs(ctx, request.Tenant, name)
	default:
		err = s.addRecordedTargets(ctx, request, namespace, targets)
		ids = targets.matching(name)
	}
	if err != nil {
		s.Log.Error(err, "Could not look up the target of a stop", "scope", request.Scope)
	}

	noMatch := func(fix, format string, args ...any) (string, string, error) {
		return "", "", model.Errorf(model.Invalid, CodeNoMatch, "Nothing was stopped. "+format, args...).WithFix("%s", fix)
	}
	const stopAll = "To hold every call, stop the namespace."
	switch {
	case len(ids) == 1:
		return ids[0], "", nil
	case len(ids) > 1:
		return noMatch("Stop each that you mean.", "%q could be the %s %s.", name, request.Scope, strings.Join(ids, " or "))
	case err != nil || s.Checkpoint.Hold() != nil:
		return name, fmt.Sprintf("the name could not be checked against the ledger, so a stop holds calls only if %q is the %s's exact id",
			name, request.Scope), nil
	case request.Scope == model.StopUser:
		return name, fmt.Sprintf("no user named %q has called in this namespace, so a stop holds calls only if that is the exact id in "+
			"their token; see who has called with: kubectl get runs.ledger.writ.dev -n %s", name, namespace), nil
	case len(targets) == 0:
		return noMatch("Check the namespace. "+stopAll, "Writ knows of no %s in %s.", request.Scope, namespace)
	}
	return noMatch(stopAll, "Writ knows of no %s %q in %s. The nearest: %s.",
		request.Scope, name, namespace, strings.Join(targets.nearest(name), ", "))
}

// addRecordedTargets includes what has been deleted or replaced, since open runs may still use it.
func (s *Service) addRecordedTargets(ctx context.Context, request Request, namespace string, targets Targets) error {
	if request.Scope == model.StopCapability {
		return s.DB.View(ctx, func(tx *store.Tx) error {
			return store.EachVersion(tx.Versions(request.Tenant), record.DocumentCapability, func(d spec.Definition) {
				targets.Add(d.ID, append(pack.ToolNames(d), d.ID+"@"+d.Version)...)
			})
		})
	}
	releases, err := s.Histories.Releases(ctx, request.Tenant)
	for _, release := range releases {
		if request.Scope == model.StopRelease {
			targets.Add(release)
			continue
		}
		history, unread := s.Histories.Get(ctx, request.Tenant, release)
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
	switch runs, err := s.Records.RunsOf(ctx, tenant, records.User{ID: name}); {
	case err != nil:
		return nil, err
	case len(runs) > 0:
		return []string{name}, nil
	}
	users, err := s.Records.UsersNamed(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	for _, user := range users {
		ids = append(ids, user.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
