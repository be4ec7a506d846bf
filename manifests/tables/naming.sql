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
    reason TEXT,
    given_lineage TEXT,  -- the user's own ranks, as a JSON object
    verbatim INTEGER NOT NULL DEFAULT 0  -- a class as it stands, such as a benchmark's label
);

-- What a binomial was found to stand for, before the name map and the user's ranks. Fixed until a refresh.
CREATE TABLE resolutions (
    name TEXT PRIMARY KEY,
    species TEXT NOT NULL,
    lineage TEXT NOT NULL,  -- a JSON object
    resolved_by TEXT NOT NULL,
    resolved_at TEXT NOT NULL
);

-- What a service said about a name. With no row it has not been asked, or could not be reached.
CREATE TABLE answers (
    service TEXT NOT NULL,
    name TEXT NOT NULL,
    checklist TEXT,  -- the taxonomy that the keys belong to, where the service has several
    answer TEXT NOT NULL,  -- a JSON object: species, key, own_key, ranks, problem, suggestions
    asked_at TEXT NOT NULL,
    PRIMARY KEY (service, name)
);
