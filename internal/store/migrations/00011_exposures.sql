-- +goose Up

-- What runs have shown to a user's agent in a pod, and that user's other runs there inherit.
CREATE TABLE exposures (
    tenant         TEXT   NOT NULL,
    run_id         TEXT   NOT NULL,
    -- A digest of the user and the pod.
    reader         TEXT   NOT NULL,
    -- A class of data, or 'redacted' for a redaction's marker.
    label          TEXT   NOT NULL,
    -- expires_at follows the run's deadline, and is never before min_expires_at.
    min_expires_at BIGINT NOT NULL,
    expires_at     BIGINT NOT NULL,
    PRIMARY KEY (tenant, run_id, reader, label)
);
CREATE INDEX exposures_by_reader ON exposures (tenant, reader, label, expires_at);
