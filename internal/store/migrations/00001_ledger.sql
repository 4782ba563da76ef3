-- This SQL runs unchanged on SQLite and PostgreSQL. A tenant is a namespace's
-- UID, times are microseconds since 1970, and data columns hold JSON.

-- +goose Up

-- The ledger's id, and the ids of the keys that it was made with.
CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The signed chains: one for each run, and one for each Release's history.
CREATE TABLE entries (
    tenant       TEXT   NOT NULL,
    chain        TEXT   NOT NULL,
    seq          BIGINT NOT NULL,
    format       BIGINT NOT NULL,
    trace_id     TEXT   NOT NULL,
    kind         TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    body         TEXT   NOT NULL,
    payload_hash TEXT   NOT NULL,
    prev         TEXT   NOT NULL,
    key_id       TEXT   NOT NULL,
    hash         TEXT   NOT NULL,
    signature    BYTEA  NOT NULL,
    PRIMARY KEY (tenant, chain, seq)
);

-- Deleting a row here erases a payload, and its chain still verifies.
CREATE TABLE payloads (
    tenant     TEXT   NOT NULL,
    chain      TEXT   NOT NULL,
    seq        BIGINT NOT NULL,
    key_id     TEXT   NOT NULL,
    ciphertext BYTEA  NOT NULL,
    PRIMARY KEY (tenant, chain, seq)
);

-- What each version of a pack or capability means, for ever.
CREATE TABLE versions (
    tenant     TEXT NOT NULL,
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    version    TEXT NOT NULL,
    digest     TEXT NOT NULL,
    data       TEXT NOT NULL,
    -- A capability's connection, as last seen.
    connection TEXT NOT NULL,
    PRIMARY KEY (tenant, kind, id, version)
);

CREATE TABLE pins (
    tenant TEXT NOT NULL,
    digest TEXT NOT NULL,
    data   TEXT NOT NULL,
    PRIMARY KEY (tenant, digest)
);

CREATE TABLE runs (
    tenant       TEXT   NOT NULL,
    id           TEXT   NOT NULL,
    release_name TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    -- Empty for a run that its agent opened by itself.
    group_key    TEXT   NOT NULL,
    -- 0 once the run is closed.
    expires_at   BIGINT NOT NULL,
    waiting_on   TEXT   NOT NULL,
    head_seq     BIGINT NOT NULL,
    head_hash    TEXT   NOT NULL,
    progress     TEXT   NOT NULL,
    data         TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX runs_by_time ON runs (tenant, created_at, id);
CREATE INDEX runs_by_expiry ON runs (tenant, expires_at);
CREATE INDEX runs_by_group ON runs (tenant, group_key, created_at) WHERE group_key <> '';
CREATE INDEX runs_by_wait ON runs (tenant, waiting_on) WHERE waiting_on <> '';

-- One row for each call, pointing at its latest DecisionRecord.
CREATE TABLE decisions (
    tenant       TEXT   NOT NULL,
    id           TEXT   NOT NULL,
    release_name TEXT   NOT NULL,
    run_id       TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    first_seq    BIGINT NOT NULL,
    last_seq     BIGINT NOT NULL,
    -- The gateway's id for a call that was claimed; empty for any other.
    attempt      TEXT   NOT NULL,
    -- When a claim that has not settled is overdue; 0 for any other.
    due_at       BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX decisions_by_time ON decisions (tenant, created_at, id);
CREATE INDEX decisions_by_run ON decisions (tenant, run_id, created_at, id);
CREATE UNIQUE INDEX decisions_by_attempt ON decisions (tenant, attempt) WHERE attempt <> '';
CREATE INDEX decisions_by_due ON decisions (due_at) WHERE due_at <> 0;

-- A run's newest evidence of each name, under each key that finds it.
CREATE TABLE evidence (
    tenant    TEXT   NOT NULL,
    run_id    TEXT   NOT NULL,
    found_by  TEXT   NOT NULL,
    name      TEXT   NOT NULL,
    claim_seq BIGINT NOT NULL,
    data      TEXT   NOT NULL,
    PRIMARY KEY (tenant, run_id, found_by, name)
);

CREATE TABLE subjects (
    tenant     TEXT   NOT NULL,
    id         TEXT   NOT NULL,
    version    BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE operations (
    tenant       TEXT   NOT NULL,
    id           TEXT   NOT NULL,
    release_name TEXT   NOT NULL,
    run_id       TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    found_by     TEXT   NOT NULL,
    outcome      TEXT   NOT NULL,
    data         TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX operations_by_time ON operations (tenant, created_at, id);
CREATE INDEX operations_by_key ON operations (tenant, found_by, created_at);

-- The subjects and actions that an operation in flight, or unknown, keeps other writes from.
CREATE TABLE holds (
    tenant       TEXT NOT NULL,
    held         TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    PRIMARY KEY (tenant, held, operation_id)
);
CREATE INDEX holds_by_operation ON holds (tenant, operation_id);

CREATE TABLE approvals (
    tenant       TEXT   NOT NULL,
    id           TEXT   NOT NULL,
    release_name TEXT   NOT NULL,
    run_id       TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT NOT NULL,
    scope        TEXT   NOT NULL,
    state        TEXT   NOT NULL,
    data         TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX approvals_by_time ON approvals (tenant, created_at, id);
CREATE INDEX approvals_by_scope ON approvals (tenant, scope, expires_at);
CREATE INDEX approvals_by_state ON approvals (tenant, state, expires_at);
