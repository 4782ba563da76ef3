package store

import (
	"context"
	"errors"
	"slices"

	"github.com/writ-dev/writ/internal/store/engine"
)

// Reader queues reads so that they share a round trip. Its methods take pointers, which are filled in
// only when the queue is sent.
type Reader struct{ tx *Tx }

// Read sends the reads that queue adds.
func (tx *Tx) Read(queue func(Reader)) error {
	queue(Reader{tx})
	return tx.sendBatched()
}

// Peek sends the reads that queue adds in one round trip. They do not share a snapshot.
func (s *Store) Peek(ctx context.Context, queue func(Reader)) error {
	conn, err := s.db.Readers.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx := &Tx{store: s}
	queue(Reader{tx})
	return s.db.Send(ctx, conn, tx.queued)
}

// each queues a query, and passes each row to take as a T, whose fields columns returns in order.
func each[T any](r Reader, query string, arguments args, columns func(*T) []any, take func(T)) {
	r.tx.queued = append(r.tx.queued, newQuery(query, arguments, columns, take))
}

// one queues a query of one row, and leaves into unchanged if there is none.
func (r Reader) one(query string, arguments args, into ...any) {
	scan := func(from engine.Row) error { return from.Scan(into...) }
	r.tx.queued = append(r.tx.queued, engine.Statement{Text: query, Args: arguments.searchable(), Scan: scan})
}

func isBytes(value any) bool {
	_, is := value.([]byte)
	return is
}

// deduplicate merges equal queries. Every step of a batch asks some of the same.
func deduplicate(statements []engine.Statement) []engine.Statement {
	type query struct {
		text string
		args [3]any
	}
	merged, places := statements[:0], map[query]int{}
	for _, s := range statements {
		key := query{text: s.Text}
		if s.Scan != nil && !slices.ContainsFunc(s.Args, isBytes) && copy(key.args[:], s.Args) == len(s.Args) {
			if i, asked := places[key]; asked {
				first := merged[i].Scan
				merged[i].Scan = func(from engine.Row) error { return errors.Join(first(from), s.Scan(from)) }
				continue
			}
			places[key] = len(merged)
		}
		merged = append(merged, s)
	}
	return merged
}
