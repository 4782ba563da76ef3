package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
)

// The types of subject that can be erased whatever the packs bind.
const (
	SubjectUser = "user"
	SubjectRun  = "run"
)

// isAllAbout reports whether every payload of a run bears on a subject.
func (r *Run) isAllAbout(subject string) bool {
	return r.IsAllAbout(r.Progress, subject) || subject == SubjectRun+":"+r.ID || subject == SubjectUser+":"+r.Owner.User
}

// Alias digests a name in any case. Nobody who lacks the ledger's keys can test a guess against it.
func (l *Ledger) Alias(tenant, name string) string {
	mac := hmac.New(sha256.New, l.keys.data[EncryptionKeyName])
	mac.Write([]byte("writ.alias.v1 " + tenant + " " + strings.ToLower(name)))
	return hex.EncodeToString(mac.Sum(nil))
}

// MatchedRun is a run that is all about a subject.
type MatchedRun struct {
	Run
	// HasPayloads is false if there is nothing left to erase.
	HasPayloads bool
}

// runsHolding returns the runs whose opening entries hold a member of JSON, and that match.
func (l *Ledger) runsHolding(ctx context.Context, tenant, name, value string, matches func(*Run) bool) ([]MatchedRun, error) {
	encoded, _ := json.Marshal(map[string]string{name: value}) // Strings always encode.
	runs, err := view(ctx, l, func(tx *Tx) ([]MatchedRun, error) {
		return all(tx, `SELECT tenant, data, progress, head_seq, head_hash,
			EXISTS (SELECT 1 FROM payloads p WHERE p.tenant = runs.tenant AND p.chain = runs.id)
			FROM runs WHERE tenant = $1 AND replace(data, $2, '') <> data ORDER BY created_at, id`,
			args{tenant, string(encoded[1 : len(encoded)-1])}, func(r *MatchedRun) []any { return append(runFields(&r.Run), &r.HasPayloads) })
	})
	return slices.DeleteFunc(runs, func(r MatchedRun) bool { return !matches(&r.Run) }), err
}

// RunsAllAbout returns the runs that opened about a subject. Those that made no call are not in the graph.
func (l *Ledger) RunsAllAbout(ctx context.Context, tenant, subject string) ([]MatchedRun, error) {
	kind, id, _ := strings.Cut(subject, ":")
	return l.runsHolding(ctx, tenant, kind, id, func(r *Run) bool { return r.IsAllAbout(r.Progress, subject) })
}

// RunsNamed returns the run of this name, if there is one.
func (l *Ledger) RunsNamed(ctx context.Context, tenant, id string) ([]MatchedRun, error) {
	return l.runsHolding(ctx, tenant, "id", id, func(r *Run) bool { return r.ID == id })
}

// RunsOf returns the runs that acted for a user. With no issuer, the user may be of any.
func (l *Ledger) RunsOf(ctx context.Context, tenant string, user User) ([]MatchedRun, error) {
	return l.runsHolding(ctx, tenant, "user", user.ID, func(r *Run) bool {
		return r.Owner.User == user.ID && (user.Issuer == "" || r.Owner.Issuer == user.Issuer)
	})
}

// User identifies whom a run acts for.
type User struct{ Issuer, ID string }

// UsersNamed returns the users who had a matching name in a token. Names are kept only in payloads,
// so it decrypts one payload of every run that has a user.
func (l *Ledger) UsersNamed(ctx context.Context, tenant string, matches func(name string) bool) (users []User, err error) {
	for after, more := "", true; more && err == nil; {
		err = l.View(ctx, func(tx *Tx) error {
			page, err := tx.firstPayloads(tenant, after)
			more = len(page) > 0
			for _, first := range page {
				user, err := tx.userIn(tenant, first)
				if err != nil {
					return err
				}
				found := User{user.Issuer, user.ID}
				if after = first.run; slices.ContainsFunc(user.Usernames, matches) && !slices.Contains(users, found) {
					users = append(users, found)
				}
			}
			return err
		})
	}
	return users, err
}

// firstPayload is a run's opening or, if that was erased, the first of its calls that was not.
type firstPayload struct {
	run        string
	seq        int64
	ciphertext []byte
}

func (tx *Tx) firstPayloads(tenant, afterRun string) ([]firstPayload, error) {
	return all(tx, `SELECT r.id, p.seq, p.ciphertext FROM runs r CROSS JOIN payloads p
		WHERE r.tenant = $1 AND r.id > $2 AND r.data LIKE '%"user":%' AND p.tenant = r.tenant AND p.chain = r.id
		AND p.seq = (SELECT q.seq FROM payloads q CROSS JOIN entries e WHERE q.tenant = r.tenant AND q.chain = r.id
			AND e.tenant = q.tenant AND e.chain = q.chain AND e.seq = q.seq AND e.kind IN ('open', 'decision', 'claim', 'conclusion') ORDER BY q.seq LIMIT 1)
		ORDER BY r.id LIMIT 64`, args{tenant, afterRun}, func(p *firstPayload) []any { return []any{&p.run, &p.seq, &p.ciphertext} })
}

func (tx *Tx) userIn(tenant string, first firstPayload) (spec.User, error) {
	salted, err := tx.decrypt(first.ciphertext, tenant, first.run, first.seq)
	if err != nil {
		return spec.User{}, err
	}
	// An authorize.Opening has the user, and an authorize.Judgement has it in its request.
	var payload struct {
		User    spec.User `json:"user"`
		Request struct {
			User spec.User `json:"user"`
		} `json:"request"`
	}
	if err = json.Unmarshal(salted[record.SaltSize:], &payload); first.seq == 1 {
		return payload.User, err
	}
	return payload.Request.User, err
}

// SubjectTypes returns the types of subject that any pack of a tenant binds, sorted.
func (l *Ledger) SubjectTypes(ctx context.Context, tenant string) ([]string, error) {
	type binder struct {
		Bindings []spec.Binding `json:"bindings"`
		Runs     spec.Runs      `json:"runs"`
	}
	packs, err := view(ctx, l, func(tx *Tx) ([]binder, error) {
		return all(tx, `SELECT data FROM versions WHERE tenant = $1 AND kind = $2`, args{tenant, string(KindPack)}, dataColumn[binder])
	})
	types := model.Subjects{}
	for _, p := range packs {
		maps.Copy(types, p.Runs.Subjects)
		for _, binding := range p.Bindings {
			maps.Copy(types, binding.Subjects)
		}
	}
	return slices.Sorted(maps.Keys(types)), err
}
