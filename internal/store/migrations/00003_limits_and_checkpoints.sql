-- +goose Up

-- What each write that may have taken effect counts towards, for shared limits.
CREATE TABLE usage (
    tenant       TEXT   NOT NULL,
    operation_id TEXT   NOT NULL,
    scope        TEXT   NOT NULL,
    capability   TEXT   NOT NULL,
    -- When the write settled; the end of time while it is in flight or unknown.
    settled_at   BIGINT NOT NULL,
    currency     TEXT   NOT NULL,
    minor_units  BIGINT NOT NULL,
    PRIMARY KEY (tenant, operation_id, scope)
);
CREATE INDEX usage_by_scope ON usage (tenant, scope, capability, settled_at);

-- When a gateway may next ask what became of an unknown write; 0 if none can.
ALTER TABLE operations ADD COLUMN inquire_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX operations_by_inquiry ON operations (tenant, release_name, inquire_at) WHERE inquire_at <> 0;

-- The operation that this one undoes.
ALTER TABLE operations ADD COLUMN compensates TEXT NOT NULL DEFAULT '';
CREATE INDEX operations_by_compensated ON operations (tenant, compensates) WHERE compensates <> '';

-- The pin of each Release that is on trial and has not passed.
CREATE TABLE trials (
    tenant       TEXT NOT NULL,
    release_name TEXT NOT NULL,
    digest       TEXT NOT NULL,
    pack         TEXT NOT NULL,
    PRIMARY KEY (tenant, release_name)
);

-- Whether a gateway has reported on a claim. It may after the claim was given up on.
ALTER TABLE decisions ADD COLUMN report_seq BIGINT NOT NULL DEFAULT 0;
UPDATE decisions SET report_seq = last_seq WHERE last_seq <> first_seq;

-- The entries that no checkpoint covers yet.
CREATE TABLE unanchored (
    tenant TEXT   NOT NULL,
    chain  TEXT   NOT NULL,
    seq    BIGINT NOT NULL,
    PRIMARY KEY (tenant, chain, seq)
);
INSERT INTO unanchored (tenant, chain, seq) SELECT tenant, chain, max(seq) FROM entries GROUP BY tenant, chain;

-- Each namespace that has been seen, and whose records it uses: its own, unless it has adopted another's.
CREATE TABLE namespaces (
    uid        TEXT PRIMARY KEY,
    name       TEXT   NOT NULL,
    tenant     TEXT   NOT NULL,
    created_at BIGINT NOT NULL
);
