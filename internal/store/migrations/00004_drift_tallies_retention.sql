-- +goose Up

-- What gateways have found of an MCP capability's tool on its server.
ALTER TABLE versions ADD COLUMN sighted TEXT NOT NULL DEFAULT '{}';

-- The tenants whose writes are added to usage: those that have published a pack with limits.
CREATE TABLE tallied (
    tenant TEXT PRIMARY KEY,
    -- 1 once the writes from before then have been added too.
    complete BIGINT NOT NULL
);
INSERT INTO tallied (tenant, complete) SELECT DISTINCT tenant, 1 FROM versions WHERE kind = 'pack' AND data LIKE '%"limits":%';

-- 0 once a run's payloads have gone for their age.
ALTER TABLE runs ADD COLUMN retained BIGINT NOT NULL DEFAULT 1;
CREATE INDEX runs_by_retention ON runs (tenant, created_at, id) WHERE retained = 1;
