-- +goose Up

-- The namespace's retention as it was last seen, which goes on once the namespace is deleted. NULL keeps payloads for ever.
-- It is encrypted, so that whoever can write the database cannot have the manager sign erasures.
ALTER TABLE namespaces ADD COLUMN retention BYTEA;
CREATE INDEX namespaces_by_name ON namespaces (name);
