-- +goose Up

-- What is remembered of subjects. A value is not here: it is the payload of an entry of the run.
CREATE TABLE memories (
    tenant       TEXT   NOT NULL,
    id           TEXT   NOT NULL,
    release_name TEXT   NOT NULL,
    run_id       TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    subject      TEXT   NOT NULL,
    state        TEXT   NOT NULL,
    -- When its value and the copies must go; 0 once they all have.
    due_at       BIGINT NOT NULL,
    data         TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX memories_by_time ON memories (tenant, created_at, id);
CREATE INDEX memories_by_subject ON memories (tenant, subject) WHERE due_at <> 0;
CREATE INDEX memories_by_due ON memories (due_at) WHERE due_at <> 0;

-- The entries whose payloads hold a memory because their run was given it.
CREATE TABLE memory_copies (
    tenant TEXT   NOT NULL,
    memory TEXT   NOT NULL,
    run_id TEXT   NOT NULL,
    seq    BIGINT NOT NULL,
    -- 1 once the payload has gone for another memory in it. The run's agent was still told this one.
    erased BIGINT NOT NULL,
    PRIMARY KEY (tenant, memory, run_id)
);
CREATE INDEX memory_copies_by_run ON memory_copies (tenant, run_id, seq);
