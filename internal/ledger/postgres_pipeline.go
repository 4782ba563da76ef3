package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const postgresClock = `SELECT clock_timestamp()`

// postgresEngine sends statements in one round trip. Those with the same text go
// as one, over arrays of their arguments, which costs the server far less.
type postgresEngine struct {
	// plurals maps the text of a statement to that form of it.
	plurals sync.Map
}

func (*postgresEngine) frame(durable bool, now *time.Time) (begin, commit, rollback []statement) {
	begin = []statement{{text: `BEGIN ISOLATION LEVEL SERIALIZABLE`}, {text: postgresClock, scan: func(from row) error { return from.Scan(now) }}}
	if !durable {
		begin = append(begin, statement{text: `SET LOCAL synchronous_commit = off`})
	}
	return begin, []statement{{text: `COMMIT`}}, []statement{{text: `ROLLBACK`}}
}

func (e *postgresEngine) send(ctx context.Context, conn *sql.Conn, statements []statement) error {
	var texts []string
	alike := map[string][]statement{}
	for _, s := range statements {
		if alike[s.text] == nil {
			texts = append(texts, s.text)
		}
		alike[s.text] = append(alike[s.text], s)
	}
	var batch pgx.Batch
	for _, text := range texts {
		if err := e.queue(&batch, alike[text]); err != nil {
			return err
		}
	}
	return conn.Raw(func(raw any) error { return raw.(*stdlib.Conn).Conn().SendBatch(ctx, &batch).Close() })
}

func (e *postgresEngine) queue(batch *pgx.Batch, alike []statement) (err error) {
	text, arguments := alike[0].text, []any(alike[0].args)
	if len(alike) > 1 {
		if arguments, err = arrays(alike); err != nil {
			return err
		}
		text = e.plural(text, arguments)
	}
	if queued := batch.Queue(text, arguments...); alike[0].scan != nil {
		queued.Query(func(rows pgx.Rows) error { return scanAlike(rows, alike) })
	}
	return nil
}

// scanAlike gives each row to the statement that it answers. In a plural, its first column says which.
func scanAlike(rows pgx.Rows, alike []statement) error {
	for rows.Next() {
		var from row = rows
		place := int64(1)
		if len(alike) > 1 {
			first := make([]any, len(rows.RawValues()))
			first[0], from = &place, afterFirst{rows}
			if err := rows.Scan(first...); err != nil {
				return err
			}
		}
		if err := alike[place-1].scan(from); err != nil {
			return err
		}
	}
	return nil
}

type afterFirst struct{ row }

func (r afterFirst) Scan(into ...any) error { return r.row.Scan(append([]any{nil}, into...)...) }

// arrays returns an array for each argument, of its values in all the statements.
func arrays(alike []statement) ([]any, error) {
	columns := make([]any, len(alike[0].args))
	for _, s := range alike {
		for i, argument := range s.args {
			value, err := driver.DefaultParameterConverter.ConvertValue(argument)
			switch value := value.(type) {
			case string:
				columns[i] = extend(columns[i], value)
			case int64:
				columns[i] = extend(columns[i], value)
			case []byte:
				columns[i] = extend(columns[i], value)
			default:
				return nil, fmt.Errorf("an argument of type %T cannot go in an array: %w", argument, err)
			}
		}
	}
	return columns, nil
}

func extend[T any](column any, value T) []T {
	values, _ := column.([]T)
	return append(values, value)
}

var (
	placeholder  = regexp.MustCompile(`\$(\d+)`)
	valuesClause = regexp.MustCompile(`VALUES \(([^()]*)\)`)
)

// plural turns a statement over one set of arguments into one over arrays of them.
func (e *postgresEngine) plural(text string, arrays []any) string {
	if known, ok := e.plurals.Load(text); ok {
		return known.(string)
	}
	var parameters, names []string
	for i, array := range arrays {
		kind := map[string]string{"[]string": "text", "[]int64": "bigint", "[][]uint8": "bytea"}[fmt.Sprintf("%T", array)]
		parameters, names = append(parameters, fmt.Sprintf("$%d::%s[]", i+1, kind)), append(names, "a"+strconv.Itoa(i+1))
	}
	given := `unnest(` + strings.Join(parameters, ", ") + `) WITH ORDINALITY AS given (` + strings.Join(names, ", ") + `, place)`
	plural := placeholder.ReplaceAllString(text, "given.a$1")
	switch verb, _, _ := strings.Cut(text, " "); verb {
	case "INSERT":
		at := valuesClause.FindStringSubmatchIndex(plural)
		plural = plural[:at[0]] + `SELECT ` + plural[at[2]:at[3]] + ` FROM ` + given + plural[at[1]:]
	case "UPDATE":
		plural = strings.Replace(plural, "WHERE", `FROM `+given+` WHERE`, 1)
	case "DELETE":
		plural = strings.Replace(plural, "WHERE", `USING `+given+` WHERE`, 1)
	default:
		// The offset keeps the planner from doing anything but run the query for each.
		plural = `SELECT given.place, found.* FROM ` + given + `, LATERAL (` + plural + ` OFFSET 0) found`
	}
	e.plurals.Store(text, plural)
	return plural
}
