-- Migration 23: the context graph refers to a call by its chain and first entry, and holds little that the entries do.
-- It is a projection, so the old one is dropped, and the manager makes it again in the background.

DROP TABLE graph_cursors;
DROP TABLE graph_decisions;
DROP TABLE graph_edges;
DROP TABLE graph_consultations;
DELETE FROM graph_shape_terms;
DELETE FROM graph_shapes;
UPDATE graph_progress SET generation = generation + 1, anchor_seq = 0;

-- The last entry of each chain that is in the graph.
CREATE TABLE graph_cursors (
    chain BIGINT PRIMARY KEY,
    seq   BIGINT NOT NULL
) /* by key */;

CREATE TABLE graph_decisions (
    chain      BIGINT  NOT NULL,
    shape      BIGINT  NOT NULL,
    created_at BIGINT  NOT NULL,
    seq        INTEGER NOT NULL,
    -- The entry of the latest DecisionRecord that has been projected.
    last_seq   INTEGER NOT NULL,
    -- The decision's summary. It is empty for most, whose summaries are read from that record.
    data       BYTEA   NOT NULL,
    PRIMARY KEY (chain, seq)
) /* by key */;
CREATE INDEX graph_decisions_by_shape ON graph_decisions (shape, created_at);

-- The edges from their other end: the decisions about a subject, approved by a person, and so on.
CREATE TABLE graph_edges (
    term       BIGINT  NOT NULL,
    created_at BIGINT  NOT NULL,
    chain      BIGINT  NOT NULL,
    seq        INTEGER NOT NULL,
    PRIMARY KEY (term, created_at, chain, seq)
) /* by key */;

-- Each time that a run was offered precedents, or cited one.
CREATE TABLE graph_consultations (
    chain      BIGINT   NOT NULL,
    tenant     BIGINT   NOT NULL,
    created_at BIGINT   NOT NULL,
    seq        INTEGER  NOT NULL,
    cited      SMALLINT NOT NULL,
    offered    SMALLINT NOT NULL,
    PRIMARY KEY (chain, seq)
) /* by key */;
CREATE INDEX graph_consultations_by_time ON graph_consultations (tenant, created_at);
