-- One row per distinct file in photos/. Width and height are those of the upright picture.
CREATE TABLE photos (
    photo_id TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);

-- One row per photo that a source listed, usable or not.
CREATE TABLE records (
    record_id TEXT PRIMARY KEY,
    photo_id TEXT REFERENCES photos,  -- a record that was rejected after it was stored keeps it
    given_name TEXT NOT NULL,
    source TEXT NOT NULL,
    source_ref TEXT NOT NULL,  -- the photo's URL, or the original file's path
    dataset_key TEXT,
    label_basis TEXT,
    setting TEXT,
    observation_id TEXT,  -- equal values mean one animal, whatever the source
    observer TEXT,
    license TEXT,
    attribution TEXT,
    life_stage TEXT,
    sex TEXT,
    given_split TEXT,  -- a published benchmark's own train, val or test
    status TEXT NOT NULL CHECK (status IN ('listed', 'stored', 'rejected', 'failed')),
    reason TEXT,
    page_url TEXT,  -- where the photo is shown, for its credit
    found_by TEXT,  -- the service that listed it, or the input's location
    license_checked INTEGER NOT NULL DEFAULT 0,  -- whether the allowed licences decide if it is taken
    redirected INTEGER NOT NULL DEFAULT 0  -- its URL led to another
);
CREATE INDEX records_by_photo ON records (photo_id);
CREATE INDEX records_by_name ON records (given_name);
CREATE INDEX records_by_ref ON records (source_ref);

-- What the user has asked for, so that `pipeline ingest` alone can top it up.
CREATE TABLE inputs (
    location TEXT PRIMARY KEY,  -- an absolute path, or a Latin name
    is_name INTEGER NOT NULL,
    options TEXT NOT NULL,  -- JSON: the options that describe this input
    stamp TEXT  -- of a table or an archive, and of the settings, when it was last read to its end
);

-- The user's files as last read. A file whose stamp is unchanged is not read again.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    record_id TEXT NOT NULL REFERENCES records
) WITHOUT ROWID;

-- Each service's last answer about a taxon, so that one with no more photos is not asked at every run.
CREATE TABLE photo_searches (
    given_name TEXT NOT NULL,
    source TEXT NOT NULL,
    terms TEXT NOT NULL,  -- JSON: the name, key, filters and licences; other terms make the row out of date
    wanted INTEGER NOT NULL,
    exhausted INTEGER NOT NULL,  -- all that it offered was taken
    withheld INTEGER NOT NULL,  -- results that the service left out for their licence
    note TEXT,  -- why it ended early
    searched_at TEXT NOT NULL,
    PRIMARY KEY (given_name, source)
);
