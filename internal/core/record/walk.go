package record

import (
	"encoding/json"
	"slices"
	"sync"
)

// Stored is an entry with what is kept beside it.
type Stored struct {
	Entry
	// Salted is the payload with its salt in front.
	Salted []byte
	// Gone says that the entry had a payload, and has none now.
	Gone bool
}

// Walk verifies a tenant's chains one after another. It can be stored as JSON, and taken up again.
type Walk struct {
	Tenant string `json:"tenant"`
	// Chain and Head are the last entry verified.
	Chain string `json:"chain"`
	Head  Head   `json:"head"`
	// Unaccounted are the chain's entries whose payloads are gone, until an Erasure names them.
	Unaccounted []int64 `json:"unaccounted,omitempty"`
}

// Next checks that the entries are genuine and come next, and moves on to the last.
func (w *Walk) Next(keys PublicKeys, entries []Stored) error {
	for i, forgery := range forgeries(keys, entries) {
		if err := w.step(entries[i], forgery); err != nil {
			return err
		}
	}
	return nil
}

// forgeries checks signatures side by side, since they are most of the work.
func forgeries(keys PublicKeys, entries []Stored) []string {
	const perWorker = 32
	found := make([]string, len(entries))
	var workers sync.WaitGroup
	for first := 0; first < len(entries); first += perWorker {
		workers.Go(func() {
			for i := first; i < min(first+perWorker, len(entries)); i++ {
				found[i] = entries[i].forgery(keys)
			}
		})
	}
	workers.Wait()
	return found
}

func (w *Walk) step(e Stored, forgery string) error {
	if e.Chain != w.Chain {
		if err := w.End(); err != nil {
			return err
		}
		w.Chain, w.Head = e.Chain, Head{}
	}
	verifier := Verifier{Tenant: w.Tenant, Chain: w.Chain, Head: w.Head}
	if err := verifier.step(e.Entry, forgery); err != nil {
		return err
	}
	w.Head = verifier.Head
	if e.Kind == KindErasure {
		var erasure Erasure
		if err := json.Unmarshal(e.Body, &erasure); err != nil {
			return err
		}
		w.Unaccounted = slices.DeleteFunc(w.Unaccounted, func(seq int64) bool { return slices.Contains(erasure.Entries, seq) })
	}
	if e.Gone {
		w.Unaccounted = append(w.Unaccounted, e.Seq)
	}
	if e.Salted == nil {
		return nil
	}
	_, err := e.Payload(e.Salted)
	return err
}

// End checks that the chain may end where the walk is.
func (w *Walk) End() error {
	if len(w.Unaccounted) > 0 {
		return &TamperError{Chain: w.Chain, Seq: w.Unaccounted[0], Problem: "has lost its payload, and no erasure accounts for that"}
	}
	return nil
}
