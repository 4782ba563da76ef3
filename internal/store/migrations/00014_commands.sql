-- +goose Up

-- The commands that came with an idempotency key and took effect, so that a repeat of one changes nothing.
CREATE TABLE commands (
    tenant     TEXT   NOT NULL,
    id         TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    -- What a repeat is answered with. It holds nothing that an erasure removes.
    result     TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);
