-- +goose Up

-- The ways of adding up writes that limits have used. Only these have rows in usage. counters.go explains it.
CREATE TABLE counters (
    tenant          BIGINT NOT NULL,
    id              BIGINT NOT NULL,
    -- The operations that were created before this time may still lack their rows.
    unfilled_before BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
DELETE FROM totals;

-- A decision's row holds its first search terms, or 0. In PostgreSQL that takes a third of the room of a row of graph_edges,
-- which now holds only the rest. The graph is emptied, and the manager makes it again in the background.
DELETE FROM graph_cursors;
DELETE FROM graph_edges;
DELETE FROM graph_decisions;
DELETE FROM graph_consultations;
DELETE FROM graph_counts;
UPDATE graph_progress SET generation = generation + 1, anchor_seq = 0;
ALTER TABLE graph_decisions ADD COLUMN term1 BIGINT NOT NULL DEFAULT 0;
ALTER TABLE graph_decisions ADD COLUMN term2 BIGINT NOT NULL DEFAULT 0;
ALTER TABLE graph_decisions ADD COLUMN term3 BIGINT NOT NULL DEFAULT 0;
CREATE INDEX graph_decisions_by_term1 ON graph_decisions (term1, created_at) WHERE term1 <> 0;
CREATE INDEX graph_decisions_by_term2 ON graph_decisions (term2, created_at) WHERE term2 <> 0;
CREATE INDEX graph_decisions_by_term3 ON graph_decisions (term3, created_at) WHERE term3 <> 0;
