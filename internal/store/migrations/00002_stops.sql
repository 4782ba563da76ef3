-- +goose Up

-- What may not be claimed now, such as a withdrawn pin. The chains say how each came about.
CREATE TABLE stops (
    tenant TEXT NOT NULL,
    covers TEXT NOT NULL,
    data   TEXT NOT NULL,
    PRIMARY KEY (tenant, covers)
);
