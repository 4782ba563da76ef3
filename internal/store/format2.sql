-- Migration 20: the tables that grow with every call, in their compact form. Migration 21 moves the rows into them.
-- keys.go says how the short keys are made. Columns of fixed size come first, so that PostgreSQL needs no padding.
-- SQLite stores a table that is marked "by key" in the tree of its primary key.

-- A manager of an earlier release fails at its next statement.
ALTER TABLE entries RENAME TO old_entries;
ALTER TABLE payloads RENAME TO old_payloads;
ALTER TABLE decisions RENAME TO old_decisions;
ALTER TABLE evidence RENAME TO old_evidence;
ALTER TABLE subjects RENAME TO old_subjects;
ALTER TABLE operations RENAME TO old_operations;
ALTER TABLE unanchored RENAME TO old_unanchored;
DROP TABLE holds;
DROP TABLE usage;

CREATE TABLE chains (
    id           BIGINT PRIMARY KEY,
    tenant       TEXT NOT NULL,
    name         TEXT NOT NULL,
    -- These are empty unless the chain is a run's.
    trace_id     TEXT NOT NULL,
    release_name TEXT NOT NULL
) /* by key */;
CREATE UNIQUE INDEX chains_by_name ON chains (tenant, name);

ALTER TABLE runs ADD COLUMN chain BIGINT NOT NULL DEFAULT 0;

CREATE TABLE entries (
    chain        BIGINT   NOT NULL,
    seq          BIGINT   NOT NULL,
    created_at   BIGINT   NOT NULL,
    -- How many entries earlier the one is that the body, or the payload, was compressed against; 0 for none.
    body_base    INTEGER  NOT NULL,
    payload_base INTEGER  NOT NULL,
    -- 0 if there is no payload, or it was erased. The chain still verifies then.
    payload_size INTEGER  NOT NULL,
    format       SMALLINT NOT NULL,
    kind         TEXT     NOT NULL,
    key_id       BYTEA    NOT NULL,
    -- Empty if it is the hash in the row before.
    prev         BYTEA    NOT NULL,
    hash         BYTEA    NOT NULL,
    payload_hash BYTEA    NOT NULL,
    signature    BYTEA    NOT NULL,
    body         BYTEA    NOT NULL,
    payload      BYTEA    NOT NULL,
    CONSTRAINT entries_by_place PRIMARY KEY (chain, seq)
);

-- The entries that no checkpoint covers yet.
CREATE TABLE unanchored (
    chain BIGINT NOT NULL,
    seq   BIGINT NOT NULL,
    CONSTRAINT unanchored_by_place PRIMARY KEY (chain, seq)
) /* by key */;

-- One row for each call, pointing at its first and its latest DecisionRecord.
CREATE TABLE calls (
    chain      BIGINT  NOT NULL,
    tenant     BIGINT  NOT NULL,
    created_at BIGINT  NOT NULL,
    first_seq  INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    -- The entry of the gateway's own report, which may come after the claim was given up on; or 0.
    report_seq INTEGER NOT NULL,
    id         TEXT    NOT NULL,
    -- Empty unless the call was claimed.
    attempt    BYTEA   NOT NULL,
    PRIMARY KEY (chain, first_seq)
) /* by key */;
CREATE INDEX calls_by_id ON calls (id);
CREATE INDEX calls_by_time ON calls (tenant, created_at);
CREATE UNIQUE INDEX calls_by_attempt ON calls (attempt) WHERE length(attempt) > 0;

-- The calls that were claimed and have not settled, with when each is overdue.
CREATE TABLE claims (
    chain  BIGINT NOT NULL,
    seq    BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (chain, seq)
) /* by key */;

-- A run's newest evidence of each name, under each key that finds it.
CREATE TABLE evidence (
    chain     BIGINT NOT NULL,
    claim_seq BIGINT NOT NULL,
    found_by  BYTEA  NOT NULL,
    name      TEXT   NOT NULL,
    data      BYTEA  NOT NULL,
    CONSTRAINT evidence_by_key PRIMARY KEY (chain, found_by, name)
) /* by key */;

CREATE TABLE subjects (
    version    BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    id         BYTEA  NOT NULL,
    CONSTRAINT subjects_by_id PRIMARY KEY (id)
) /* by key */;

CREATE TABLE operations (
    tenant_key  BIGINT NOT NULL,
    run         BIGINT NOT NULL,
    owner       BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    -- The latest time at which it may have had an effect; 0 if it had none.
    effect_by   BIGINT NOT NULL,
    -- When a gateway may next ask what became of it; 0 if none can.
    inquire_at  BIGINT NOT NULL,
    id          BYTEA  NOT NULL,
    found_by    BYTEA  NOT NULL,
    tenant      TEXT   NOT NULL,
    release_name TEXT NOT NULL,
    outcome     TEXT   NOT NULL,
    customer    TEXT   NOT NULL,
    -- The operation that this one undoes.
    compensates TEXT   NOT NULL,
    data        BYTEA  NOT NULL,
    CONSTRAINT operations_by_id PRIMARY KEY (id)
);
CREATE INDEX operations_by_found ON operations (found_by, created_at);
CREATE INDEX operations_by_creation ON operations (tenant_key, created_at);
CREATE INDEX operations_by_effect ON operations (owner, effect_by) WHERE effect_by <> 0;
CREATE INDEX operations_by_next_inquiry ON operations (tenant, release_name, inquire_at) WHERE inquire_at <> 0;
CREATE INDEX operations_by_undone ON operations (tenant, compensates) WHERE compensates <> '';

-- The subjects and actions that an operation in flight, or unknown, keeps other writes from. usage.go explains the rest.
CREATE TABLE holds (
    minor_units BIGINT NOT NULL,
    held        BYTEA  NOT NULL,
    operation   BYTEA  NOT NULL,
    series      TEXT   NOT NULL,
    currency    TEXT   NOT NULL,
    PRIMARY KEY (held, operation)
) /* by key */;

CREATE TABLE usage (
    series      BIGINT NOT NULL,
    settled_at  BIGINT NOT NULL,
    operation   BIGINT NOT NULL,
    minor_units BIGINT NOT NULL,
    currency    TEXT   NOT NULL,
    PRIMARY KEY (series, settled_at, operation)
) /* by key */;

-- The sum of a series' rows of usage that are later than since.
CREATE TABLE totals (
    series      BIGINT NOT NULL,
    span        BIGINT NOT NULL,
    since       BIGINT NOT NULL,
    calls       BIGINT NOT NULL,
    minor_units BIGINT NOT NULL,
    currency    TEXT   NOT NULL,
    PRIMARY KEY (series, span, currency)
) /* by key */;
