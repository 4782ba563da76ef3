package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// Selection says which records of a pack to replay. An empty one selects them all.
type Selection struct {
	Filter
	// Decision is the one whose latest record alone is wanted.
	Decision string
}

// Replayed is the replay of one record of a run.
type Replayed struct {
	Run string `json:"run"`
	replay.Report
}

// selected yields the runs that a selection matches, each with the record that it names, if it names one.
func (r *Reader) selected(selection Selection) iter.Seq2[*run, error] {
	return func(yield func(*run, error) bool) {
		for chain, err := range r.runs() {
			if err != nil {
				yield(nil, err)
				return
			}
			found := &run{chain: chain, documents: &r.documents, target: replay.Target{
				Keys: r.keys, Tenant: r.Header.Tenant, Run: chain[0].Chain, Head: chain[len(chain)-1].Head(), Decision: selection.Decision,
			}}
			if selection.Selects(chain[0].Entry) && (selection.Decision == "" || found.locate()) && !yield(found, nil) {
				return
			}
		}
	}
}

// Replay decides records again. Trust its reports only if it ends with no error, since the checkpoint comes last.
func (r *Reader) Replay(ctx context.Context, selection Selection) iter.Seq2[Replayed, error] {
	return func(yield func(Replayed, error) bool) {
		for run, err := range r.selected(selection) {
			if err != nil {
				yield(Replayed{}, err)
				return
			}
			for report, err := range run.replay(ctx) {
				if !yield(Replayed{run.target.Run, report}, err) {
					return
				}
			}
		}
	}
}

// run is one chain of a pack, as a replay.Source and a replay.Recording.
type run struct {
	chain     []record.Stored
	documents *documents
	target    replay.Target
	// first is the entry that made the target's decision.
	first int64
}

// locate looks for the records of the target's decision.
func (r *run) locate() bool {
	for _, entry := range slices.Backward(r.chain) {
		if entry.RecordID() == r.target.Decision {
			r.first, r.target.Seq = entry.Seq, max(r.target.Seq, entry.Seq)
		}
	}
	return r.first != 0
}

func (r *run) replay(ctx context.Context) iter.Seq2[replay.Report, error] {
	if r.target.Decision == "" {
		return replay.Records(ctx, r, r.target)
	}
	return func(yield func(replay.Report, error) bool) { yield(replay.Decision(ctx, r, r.target)) }
}

func (r *run) Entries(context.Context) iter.Seq2[record.Entry, error] {
	return func(yield func(record.Entry, error) bool) {
		for _, entry := range r.chain {
			if !yield(entry.Entry, nil) {
				return
			}
		}
	}
}

func (r *run) Payload(_ context.Context, seq int64) ([]byte, error) {
	why := "was not exported"
	if seq >= 1 && seq <= int64(len(r.chain)) {
		if entry := r.chain[seq-1]; entry.Salted != nil {
			return entry.Salted, nil
		} else if entry.Gone {
			why = "was erased"
		}
	}
	return nil, missing(fmt.Sprintf("the payload of entry %d of %s %s", seq, r.target.Run, why))
}

func (r *run) Pin(_ context.Context, digest string) (*pack.Pin, error) {
	return r.documents.pin(digest)
}

// missing is a replay.ErrMissing with its own message.
type missing string

func (m missing) Error() string { return string(m) }
func (missing) Unwrap() error   { return replay.ErrMissing }

func (r *run) Calls(context.Context) iter.Seq2[replay.Recorded, error] {
	return func(yield func(replay.Recorded, error) bool) {
		for _, entry := range r.chain {
			recorded := replay.Recorded{Seq: entry.Seq, Kind: entry.Kind, Time: entry.Time}
			if entry.Salted != nil {
				recorded.Payload = entry.Salted[record.SaltSize:]
			}
			if entry.PayloadHash != "" && !yield(recorded, nil) {
				return
			}
		}
	}
}

func (r *run) Decode(ctx context.Context, seq int64, into any) error {
	salted, err := r.Payload(ctx, seq)
	if err != nil {
		return err
	}
	return json.Unmarshal(salted[record.SaltSize:], into)
}
