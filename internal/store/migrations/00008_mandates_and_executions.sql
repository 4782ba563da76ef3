-- +goose Up

-- Standing mandates. The chain "mandates" records each grant and wake, and stops pause and revoke them.
CREATE TABLE mandates (
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    release_name TEXT NOT NULL,
    cron_job TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX mandates_by_cron_job ON mandates (tenant, release_name, cron_job, created_at);

-- The approved actions that a gateway is to carry out.
CREATE TABLE executions (
    tenant TEXT NOT NULL,
    approval_id TEXT NOT NULL,
    release_name TEXT NOT NULL,
    -- The Kubernetes username of the agent that asked.
    agent TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, approval_id)
);
CREATE INDEX executions_by_due ON executions (tenant, release_name, agent, due_at);
