package runs

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// CodeNoMatch refuses the erasure of something that the ledger has no record of.
const CodeNoMatch = "erasure_no_match"

// match is what the ledger holds about what someone asks to erase.
type match struct {
	// runs are those that go whole, and users are the ids of those who were named.
	runs  []ledger.MatchedRun
	users []string
	// isSubject says that records or memories have it as a subject, and inGraph that decisions are found by it.
	isSubject, inGraph bool
	memories           []string
	// earlier is the receipt of its last erasure, if entry is set.
	earlier ledger.Receipt
	entry   *record.Entry
}

func (m *match) isEmpty() bool { return len(m.runs) == 0 && !m.isSubject && m.entry == nil }

// isErased reports whether an earlier erasure left nothing, and nothing has come since.
func (m *match) isErased() bool {
	hasPayloads := slices.ContainsFunc(m.runs, func(run ledger.MatchedRun) bool { return run.HasPayloads })
	return m.entry != nil && m.earlier.Complete() && !hasPayloads && !m.inGraph && len(m.memories) == 0
}

// version stands for who is erased. It leaves out how much, so that an agent at work cannot hold an erasure off.
func (m *match) version() string { return model.Name("v", m.users...) }

// matchSubject finds what has this as its subject.
func (s *Service) matchSubject(ctx context.Context, tenant, subject string) (*match, error) {
	m := &match{}
	err := s.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if m.earlier, m.entry, err = tx.LastErasure(tenant, subject); err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return err
		}
		memories, err := tx.MemoriesOf(tenant, subject)
		for _, found := range memories {
			m.memories = append(m.memories, found.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	about, err := s.ledger.About(ctx, tenant, subject, "")
	if err != nil {
		return nil, err
	}
	if m.runs, err = s.ledger.RunsAllAbout(ctx, tenant, subject); err != nil {
		return nil, err
	}
	m.inGraph = len(about.Items) > 0
	m.isSubject = m.inGraph || len(m.runs) > 0 || len(m.memories) > 0
	return m, nil
}

// matchErasure adds the runs that the subject names, or that act for the user whom it names.
func (s *Service) matchErasure(ctx context.Context, tenant, subject string) (*match, error) {
	m, err := s.matchSubject(ctx, tenant, subject)
	if err != nil {
		return nil, err
	}
	var named []ledger.MatchedRun
	switch kind, name, _ := strings.Cut(subject, ":"); kind {
	case ledger.SubjectRun:
		named, err = s.ledger.RunsNamed(ctx, tenant, name)
	case ledger.SubjectUser:
		named, err = s.runsOfUser(ctx, tenant, name, m.earlier)
		m.users = usersOf(named)
	}
	if m.runs = append(m.runs, named...); err == nil && m.isEmpty() {
		err = s.explainNoMatch(ctx, tenant, subject)
	}
	return m, err
}

func usersOf(runs []ledger.MatchedRun) (ids []string) {
	for _, run := range runs {
		ids = append(ids, run.Owner.User)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// isUsername matches a name in any case. It may come with the prefix that Kubernetes gives it, as in oidc:asha.
func isUsername(name string) func(string) bool {
	_, bare, _ := strings.Cut(name, ":")
	return func(other string) bool { return strings.EqualFold(other, name) || strings.EqualFold(other, bare) }
}

// runsOfUser returns the runs of the user with this id, or else of whoever had this name in a token.
// An email stands for every account that has it. Any other name must be one user's.
func (s *Service) runsOfUser(ctx context.Context, tenant, name string, earlier ledger.Receipt) ([]ledger.MatchedRun, error) {
	runs, err := s.ledger.RunsOf(ctx, tenant, ledger.User{ID: name})
	isEmail := strings.Contains(name, "@")
	if err != nil || (len(runs) > 0 && !isEmail) {
		return runs, err
	}
	var users []ledger.User
	if earlier.Complete() {
		users, err = s.ledger.UsersNamed(ctx, tenant, isUsername(name))
	} else {
		// The unfinished erasure may have taken the only payloads that had the name.
		for _, id := range earlier.Users {
			users = append(users, ledger.User{ID: id})
		}
	}
	for _, user := range users {
		if err == nil && user.ID != name {
			var more []ledger.MatchedRun
			more, err = s.ledger.RunsOf(ctx, tenant, user)
			runs = append(runs, more...)
		}
	}
	if ids := usersOf(runs); err == nil && len(ids) > 1 && !isEmail {
		return nil, invalid("Nothing was erased: several users have the name %q. Give one's id: %s.", name, strings.Join(ids, ", "))
	}
	return runs, err
}

func (s *Service) explainNoMatch(ctx context.Context, tenant, subject string) error {
	noMatch := func(fix, format string, args ...any) error {
		return failure(http.StatusBadRequest, CodeNoMatch, fix, "Nothing was erased. "+format, args...)
	}
	const others = "Erase the runs that hold it with user:NAME or run:NAME."
	types, err := s.ledger.SubjectTypes(ctx, tenant)
	switch kind, name, _ := strings.Cut(subject, ":"); {
	case err != nil:
		return err
	case kind == ledger.SubjectUser:
		return noMatch("Give the user's id, which is listed by: kubectl get runs.ledger.writ.dev",
			"No run in this namespace acted for a user named %q. A run has a user only if its Release has spec.identity, "+
				"and a name other than the id is known only until its payloads are erased.", name)
	case kind == ledger.SubjectRun:
		return noMatch("List them with: kubectl get runs.ledger.writ.dev", "There is no run %q in this namespace.", name)
	case len(types) == 0:
		return noMatch(others, "No pack in this namespace binds any subject, so no record is about %s.", subject)
	case !slices.Contains(types, kind):
		return noMatch(others, "No pack in this namespace binds the type %q. Its packs bind %s.", kind, strings.Join(types, ", "))
	}
	return noMatch("Check the id, with its case, and the namespace. If it is only in a call that does not bind it, erase user:NAME or run:NAME.",
		"No record in this namespace is about %s.", subject)
}
