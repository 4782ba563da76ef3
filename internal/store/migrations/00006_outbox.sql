-- +goose Up

-- The messages about requests that are pending. A request is stored with a row for no destination,
-- which stands for those of its gate until each has a row of its own.
CREATE TABLE outbox (
    tenant      TEXT   NOT NULL,
    approval    TEXT   NOT NULL,
    destination TEXT   NOT NULL,
    gate        TEXT   NOT NULL,
    -- When it may next be tried; 0 once it is done. The row stays, so that a repeated call adds no other.
    due_at      BIGINT NOT NULL,
    attempts    BIGINT NOT NULL,
    PRIMARY KEY (tenant, approval, destination)
);
CREATE INDEX outbox_by_route ON outbox (tenant, gate, destination, due_at) WHERE due_at <> 0;

-- The destinations that did not take the last message that was sent to them.
CREATE TABLE outbox_failures (
    tenant      TEXT   NOT NULL,
    gate        TEXT   NOT NULL,
    destination TEXT   NOT NULL,
    since       BIGINT NOT NULL,
    message     TEXT   NOT NULL,
    PRIMARY KEY (tenant, gate, destination)
);
