package releases

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
)

// Report is how a candidate fares against the serving pin.
type Report struct {
	Serving, Candidate *pack.Pin
	Findings           promotion.Findings
	// Checks are how it fares on the proposals.
	Checks []promotion.Check
	// Problems say why the candidate could not serve, whatever its gates said.
	Problems []string
	// Verdicts are those that a signer is shown.
	Verdicts []promotion.GateVerdict
}

// Preview runs the cases and the replay of a candidate that need not have been
// applied, over the calls that gate selects. It stores nothing. With no refs,
// the candidate is the serving pin with the drafts in place of what has their ids.
func (s *Service) Preview(ctx context.Context, key Key, refs *spec.Pin, drafts ledger.Drafts, gate spec.ReplayGate) (report Report, err error) {
	history, err := s.History(ctx, key)
	if err != nil {
		return report, err
	}
	var serving *pack.Pin
	if event := promotion.Serving(history); event != nil {
		if serving, err = s.ledger.Pin(ctx, key.Tenant, event.Digest); err != nil {
			return report, err
		}
	}
	if refs == nil {
		if refs, err = s.defaultCandidate(ctx, key, history, serving, drafts); err != nil {
			return report, err
		}
	}
	if err := s.resolveCandidate(ctx, key, *refs, drafts, &report); err != nil {
		return report, err
	}
	judges, err := s.predecessors(ctx, key, history, report.Candidate)
	if err != nil {
		return report, err
	}
	sources := promotion.Sources(history, judges)
	if len(sources) == 0 {
		return report, servesNothing(key)
	}
	if report.Serving, err = s.ledger.Pin(ctx, key.Tenant, sources[0].Baseline); err != nil {
		return report, err
	}
	now, err := s.ledger.Now(ctx)
	if err != nil {
		return report, err
	}
	if report.Checks, err = s.check(ctx, key, report.Serving, report.Candidate, promotion.Corrections(history)); err != nil {
		return report, err
	}
	if report.Findings.Cases, err = s.runCases(ctx, key, serving, report.Candidate, judges); err != nil {
		return report, err
	}
	comparison, err := s.compare(ctx, key, sources, report.Candidate, promotion.ReplaySample(gate, now))
	report.Findings.Replay = &comparison
	return report, err
}

func servesNothing(key Key) error {
	return refuse(http.StatusConflict, "Release %s serves nothing yet, so there is nothing to compare with.", key.Name)
}

// defaultCandidate puts the drafts into the serving pin or, if there is none, into the one on trial.
func (s *Service) defaultCandidate(ctx context.Context, key Key, history []promotion.Event, serving *pack.Pin, drafts ledger.Drafts) (*spec.Pin, error) {
	if serving != nil {
		return substitute(serving, drafts)
	}
	trial := promotion.Current(history)
	if trial == nil {
		return nil, servesNothing(key)
	}
	first, err := s.ledger.Pin(ctx, key.Tenant, trial.Digest)
	if err != nil {
		return nil, err
	}
	return substitute(first, drafts)
}

func substitute(serving *pack.Pin, drafts ledger.Drafts) (*spec.Pin, error) {
	const fix = "include the Release among the files, to say which is meant"
	p := serving.Pack
	switch others := slices.DeleteFunc(slices.Clone(drafts.Packs), func(d *pack.Pack) bool { return d.Version == p.Version }); len(others) {
	case 0:
	case 1:
		p = others[0]
	default:
		return nil, refuse(http.StatusBadRequest, "%s and %s are both new; %s.", others[0].Version, others[1].Version, fix)
	}
	refs := &spec.Pin{Pack: p.Version.Exact()}
	for _, tool := range p.PermittedTools() {
		var versions []spec.Version
		current := serving.Tool(tool.ID)
		for _, draft := range drafts.Capabilities {
			if draft.Version.ID == tool.ID && (current == nil || draft.Version != current.Capability.Version) {
				versions = append(versions, draft.Version)
			}
		}
		if len(versions) > 1 {
			return nil, refuse(http.StatusBadRequest, "%s and %s are both new; %s.", versions[0], versions[1], fix)
		}
		if current != nil {
			versions = append(versions, current.Capability.Version)
		}
		if len(versions) > 0 {
			refs.Capabilities = append(refs.Capabilities, versions[0].Exact())
		}
	}
	return refs, nil
}

func (s *Service) resolveCandidate(ctx context.Context, key Key, refs spec.Pin, drafts ledger.Drafts, report *Report) error {
	resolution, err := s.ledger.ResolveWith(ctx, key.Tenant, refs, drafts)
	switch {
	case err != nil:
		return err
	case len(resolution.Missing) > 0:
		return refuse(http.StatusBadRequest, "%s is neither among the files nor applied in %s.", resolution.Missing[0], key.Namespace)
	case resolution.Pin == nil:
		return refuse(http.StatusBadRequest, "The candidate cannot be resolved: %v.", resolution.Faults)
	}
	report.Candidate = resolution.Pin
	for _, fault := range slices.Concat(resolution.Faults, resolution.Pin.Pack.Gaps) {
		report.Problems = append(report.Problems, fault.String())
	}
	if digest, _ := s.ledger.Published(ctx, key.Tenant, ledger.KindPack, report.Candidate.Pack.Version); digest == "" {
		for _, fault := range slices.Concat(report.Candidate.Pack.Lint(ctx), report.Candidate.Lint()) {
			report.Problems = append(report.Problems, fault.String())
		}
	}
	taken := func(kind ledger.Kind, version spec.Version) {
		if digest, _ := s.ledger.Published(ctx, key.Tenant, kind, version); digest != "" && digest != version.Digest {
			report.Problems = append(report.Problems, fmt.Sprintf("%s was published with other content; raise its version", version))
		}
	}
	taken(ledger.KindPack, report.Candidate.Pack.Version)
	for _, capability := range report.Candidate.Capabilities {
		taken(ledger.KindCapability, capability.Version)
	}
	return nil
}

// Shown returns the report that a request for a sign-off was made for.
func (s *Service) Shown(ctx context.Context, key Key, approval string) (report Report, digest string, err error) {
	history, err := s.History(ctx, key)
	if err != nil {
		return report, "", err
	}
	i := slices.IndexFunc(history, func(e promotion.Event) bool { return e.Kind == promotion.Asked && e.Request.ID == approval })
	if i < 0 {
		return report, "", refuse(http.StatusNotFound, "Release %s never asked for %s.", key.Name, approval)
	}
	trial := promotion.Current(history[:i+1])
	report.Findings, report.Verdicts = trial.Findings, trial.Request.Verdicts
	report.Serving, report.Candidate, err = s.pins(ctx, key, trial)
	return report, trial.Request.Digest, err
}
