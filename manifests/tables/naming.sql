-- One row per class. A row is never deleted, so a species keeps its label.
CREATE TABLE taxa (
    species TEXT PRIMARY KEY,
    label INTEGER NOT NULL UNIQUE,
    "order" TEXT,
    suborder TEXT,
    infraorder TEXT,
    family TEXT,
    subfamily TEXT,
    genus TEXT,
    resolved_by TEXT NOT NULL,
    resolved_at TEXT NOT NULL
);

-- Records and decisions keep a name as it was given, so that renaming a taxon touches only this table.
CREATE TABLE names (
    given_name TEXT PRIMARY KEY,
    species TEXT REFERENCES taxa,  -- null while unresolved
    reason TEXT
);
