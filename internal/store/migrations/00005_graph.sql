-- The context graph. All of it is a projection of entries, and can be deleted and made again.
-- A term is the hash of a tenant, a field and a value; a shape's id, that of a tenant and the shape.

-- +goose Up

-- One row: how far the anchor chain has been followed, since the rebuild that generation counts.
CREATE TABLE graph_progress (
    id         BIGINT PRIMARY KEY,
    generation BIGINT NOT NULL,
    anchor_seq BIGINT NOT NULL
);
INSERT INTO graph_progress (id, generation, anchor_seq) VALUES (1, 0, 0);

-- The last entry of each chain that is in the graph.
CREATE TABLE graph_cursors (
    tenant TEXT   NOT NULL,
    chain  TEXT   NOT NULL,
    seq    BIGINT NOT NULL,
    PRIMARY KEY (tenant, chain)
);

-- What many decisions have in common: their policy edges, and how they ended.
CREATE TABLE graph_shapes (
    tenant     TEXT   NOT NULL,
    id         BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    data       TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE graph_shape_terms (
    term  BIGINT NOT NULL,
    shape BIGINT NOT NULL,
    PRIMARY KEY (term, shape)
);

-- A decision's node, with the edges that leave it and the record, trace, time and snapshot that they share.
CREATE TABLE graph_decisions (
    tenant     TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    id         TEXT   NOT NULL,
    shape      BIGINT NOT NULL,
    run_id     TEXT   NOT NULL,
    data       TEXT   NOT NULL,
    PRIMARY KEY (tenant, created_at, id)
);
CREATE INDEX graph_decisions_by_shape ON graph_decisions (tenant, shape, created_at, id);

-- The edges from their other end: the decisions about a subject, approved by a person, and so on.
CREATE TABLE graph_edges (
    term       BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    id         TEXT   NOT NULL,
    PRIMARY KEY (term, created_at, id)
);

-- Each time that a run was offered precedents, or cited one.
CREATE TABLE graph_consultations (
    tenant     TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    run_id     TEXT   NOT NULL,
    seq        BIGINT NOT NULL,
    cited      BIGINT NOT NULL,
    offered    BIGINT NOT NULL,
    PRIMARY KEY (tenant, created_at, run_id, seq)
);
