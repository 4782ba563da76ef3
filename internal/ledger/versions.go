package ledger

import (
	"slices"
	"strconv"
	"time"

	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
)

// A version covers what a command on an object depends on, and no more, so that other activity refuses no command.

// VersionAbsent is the version of an object that does not exist.
const VersionAbsent = "absent"

func version(parts ...string) string { return model.Name("v", parts...) }

// StopsVersion is the version of a stop, or of a mandate with these stops. A stop that is made again has another.
func StopsVersion(stops ...model.Stop) string {
	var parts []string
	for _, stop := range stops {
		parts = append(parts, stop.Key, strconv.FormatInt(stop.At.UnixMicro(), 10))
	}
	return version(parts...)
}

// OperationVersion changes with each attempt and outcome.
func OperationVersion(o model.Operation, now time.Time) string {
	return version(o.Decision, string(o.OutcomeAt(now)))
}

// ApprovalVersion changes with each vote and state.
func ApprovalVersion(a model.Approval) string {
	return version(a.Digest, string(a.State), strconv.Itoa(len(a.Votes)))
}

// CallVersion changes with each new record of a call.
func CallVersion(c Call) string { return version(c.ID, strconv.FormatInt(c.Last, 10)) }

// ProposalVersion changes with a proposal's state.
func ProposalVersion(p *promotion.Proposal) string { return version(p.Proposal, p.State) }

// HistoryVersion changes when a pin is served, withdrawn or reinstated.
func HistoryVersion(history []promotion.Event) string {
	for i, event := range slices.Backward(history) {
		if event.Kind == promotion.Served || event.Kind == promotion.Withdrawn || event.Kind == promotion.Reinstated {
			return version(event.Digest, strconv.Itoa(i))
		}
	}
	return version()
}

// MemoryVersion covers a memory and every other value that its deletion or correction would erase.
func (tx *Tx) MemoryVersion(tenant string, m memory.Memory) (string, error) {
	others, err := tx.MemoriesOf(tenant, m.Subject)
	parts := []string{m.ID, string(m.State)}
	for _, other := range others {
		if other.Rivals(m) && other.State.HasValue() {
			parts = append(parts, other.ID, string(other.State))
		}
	}
	return version(parts...), err
}
