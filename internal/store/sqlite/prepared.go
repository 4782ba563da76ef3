package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
)

// preparing makes connections that keep their statements prepared, which the driver does not.
type preparing struct{ driver.Connector }

// driverConn is what database/sql uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.SessionResetter
	driver.Validator
}

type driverStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (p preparing) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := p.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &preparedConn{conn.(driverConn), map[string]driverStatement{}}, nil
}

type preparedConn struct {
	driverConn
	// idle are the statements that are not in use.
	idle map[string]driverStatement
}

func (c *preparedConn) borrow(ctx context.Context, text string) (driverStatement, error) {
	if prepared, ok := c.idle[text]; ok {
		delete(c.idle, text)
		return prepared, nil
	}
	prepared, err := c.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	return prepared.(driverStatement), nil
}

func (c *preparedConn) release(text string, prepared driverStatement) (err error) {
	const most = 256
	// A pragma takes effect when it is prepared.
	if _, kept := c.idle[text]; kept || strings.HasPrefix(text, "PRAGMA") {
		return prepared.Close()
	}
	if len(c.idle) == most {
		err = c.closeIdle()
	}
	c.idle[text] = prepared
	return err
}

func (c *preparedConn) closeIdle() (err error) {
	for _, prepared := range c.idle {
		err = errors.Join(err, prepared.Close())
	}
	clear(c.idle)
	return err
}

func (c *preparedConn) Close() error { return errors.Join(c.closeIdle(), c.driverConn.Close()) }

func (c *preparedConn) ExecContext(ctx context.Context, text string, arguments []driver.NamedValue) (driver.Result, error) {
	prepared, err := c.borrow(ctx, text)
	if err != nil {
		return nil, err
	}
	result, err := prepared.ExecContext(ctx, arguments)
	return result, errors.Join(err, c.release(text, prepared))
}

func (c *preparedConn) QueryContext(ctx context.Context, text string, arguments []driver.NamedValue) (driver.Rows, error) {
	prepared, err := c.borrow(ctx, text)
	if err != nil {
		return nil, err
	}
	rows, err := prepared.QueryContext(ctx, arguments)
	if err != nil {
		return nil, errors.Join(err, prepared.Close())
	}
	return borrowedRows{rows, c, text, prepared}, nil
}

type borrowedRows struct {
	driver.Rows
	conn     *preparedConn
	text     string
	prepared driverStatement
}

func (r borrowedRows) Close() error {
	return errors.Join(r.Rows.Close(), r.conn.release(r.text, r.prepared))
}
