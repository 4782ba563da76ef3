package postgres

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

	"github.com/writ-dev/writ/internal/store/engine"
)

const clockQuery = `SELECT clock_timestamp()`

// pipeline sends statements in one round trip. Those with the same text go
// as one, over arrays of their arguments, which costs the server far less.
type pipeline struct {
	// arrayForms maps the text of a statement to that form of it.
	arrayForms sync.Map
}

func (*pipeline) Frame(durable bool, now *time.Time) (begin, commit, rollback []engine.Statement) {
	begin = []engine.Statement{
		{Text: `BEGIN ISOLATION LEVEL SERIALIZABLE`},
		{Text: clockQuery, Scan: func(from engine.Row) error { return from.Scan(now) }},
	}
	if !durable {
		begin = append(begin, engine.Statement{Text: `SET LOCAL synchronous_commit = off`})
	}
	return begin, []engine.Statement{{Text: `COMMIT`}}, []engine.Statement{{Text: `ROLLBACK`}}
}

func (p *pipeline) Send(ctx context.Context, conn *sql.Conn, statements []engine.Statement) error {
	var texts []string
	group := map[string][]engine.Statement{}
	for _, s := range statements {
		if group[s.Text] == nil {
			texts = append(texts, s.Text)
		}
		group[s.Text] = append(group[s.Text], s)
	}
	var batch pgx.Batch
	for _, text := range texts {
		if err := p.queue(&batch, group[text]); err != nil {
			return err
		}
	}
	return conn.Raw(func(raw any) error { return raw.(*stdlib.Conn).Conn().SendBatch(ctx, &batch).Close() })
}

func (p *pipeline) queue(batch *pgx.Batch, group []engine.Statement) (err error) {
	text, arguments := group[0].Text, group[0].Args
	if len(group) > 1 {
		if arguments, err = arrays(group); err != nil {
			return err
		}
		text = p.arrayForm(text, arguments)
	}
	if queued := batch.Queue(text, arguments...); group[0].Scan != nil {
		queued.Query(func(rows pgx.Rows) error { return scanGroup(rows, group) })
	}
	return nil
}

// scanGroup gives each row to the statement that it answers. In an array form, its first column says which.
func scanGroup(rows pgx.Rows, group []engine.Statement) error {
	for rows.Next() {
		var from engine.Row = rows
		place := int64(1)
		if len(group) > 1 {
			first := make([]any, len(rows.RawValues()))
			first[0], from = &place, afterFirst{rows}
			if err := rows.Scan(first...); err != nil {
				return err
			}
		}
		if err := group[place-1].Scan(from); err != nil {
			return err
		}
	}
	return nil
}

type afterFirst struct{ engine.Row }

func (r afterFirst) Scan(into ...any) error { return r.Row.Scan(append([]any{nil}, into...)...) }

// arrays returns an array for each argument, of its values in all the statements.
func arrays(group []engine.Statement) ([]any, error) {
	columns := make([]any, len(group[0].Args))
	for _, s := range group {
		for i, argument := range s.Args {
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

// arrayForm turns a statement over one set of arguments into one over arrays of them.
func (p *pipeline) arrayForm(text string, arrays []any) string {
	if known, ok := p.arrayForms.Load(text); ok {
		return known.(string)
	}
	var parameters, names []string
	for i, array := range arrays {
		kind := map[string]string{"[]string": "text", "[]int64": "bigint", "[][]uint8": "bytea"}[fmt.Sprintf("%T", array)]
		parameters, names = append(parameters, fmt.Sprintf("$%d::%s[]", i+1, kind)), append(names, "a"+strconv.Itoa(i+1))
	}
	given := `unnest(` + strings.Join(parameters, ", ") + `) WITH ORDINALITY AS given (` + strings.Join(names, ", ") + `, place)`
	rewritten := placeholder.ReplaceAllString(text, "given.a$1")
	switch verb, _, _ := strings.Cut(text, " "); verb {
	case "INSERT":
		at := valuesClause.FindStringSubmatchIndex(rewritten)
		rewritten = rewritten[:at[0]] + `SELECT ` + rewritten[at[2]:at[3]] + ` FROM ` + given + rewritten[at[1]:]
	case "UPDATE":
		rewritten = strings.Replace(rewritten, "WHERE", `FROM `+given+` WHERE`, 1)
	case "DELETE":
		rewritten = strings.Replace(rewritten, "WHERE", `USING `+given+` WHERE`, 1)
	default:
		// The offset keeps the planner from doing anything but run the query for each.
		rewritten = `SELECT given.place, found.* FROM ` + given + `, LATERAL (` + rewritten + ` OFFSET 0) found`
	}
	p.arrayForms.Store(text, rewritten)
	return rewritten
}
