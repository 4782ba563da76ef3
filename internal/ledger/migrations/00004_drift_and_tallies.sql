-- +goose Up

-- What gateways have found of an MCP capability's tool on its server.
ALTER TABLE versions ADD COLUMN sighted TEXT NOT NULL DEFAULT '{}';
