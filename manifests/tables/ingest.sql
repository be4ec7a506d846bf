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
    photo_id TEXT REFERENCES photos,
    given_name TEXT NOT NULL,
    source TEXT NOT NULL,
    source_ref TEXT NOT NULL,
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
    reason TEXT
);
CREATE INDEX records_by_photo ON records (photo_id);
