-- +goose Up

-- Finds the Release whose history holds a proposal. The history says all the rest.
CREATE TABLE proposals (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    release_name TEXT NOT NULL,
    run_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX proposals_by_time ON proposals (tenant, created_at, id);
