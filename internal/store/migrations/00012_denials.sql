-- +goose Up

-- The digest of a request's capability and arguments, by which a denial is found under any pin.
-- From here on, the expires_at of a denied request is when its denial ends.
ALTER TABLE approvals ADD COLUMN action_key TEXT NOT NULL DEFAULT '';
CREATE INDEX approvals_by_action ON approvals (action_key, tenant, expires_at);
