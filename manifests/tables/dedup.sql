CREATE TABLE fingerprints (
    photo_id TEXT PRIMARY KEY REFERENCES photos,
    phash TEXT NOT NULL
);

-- Pairs of photos that must share a split. Only a 'copy' is also dropped from the dataset.
CREATE TABLE links (
    photo_a TEXT NOT NULL REFERENCES photos,
    photo_b TEXT NOT NULL REFERENCES photos,
    kind TEXT NOT NULL,
    PRIMARY KEY (photo_a, photo_b)
);

-- What dedup made of each stored record.
CREATE TABLE verdicts (
    record_id TEXT PRIMARY KEY REFERENCES records,
    duplicate_group TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('kept', 'duplicate', 'conflict', 'rejected')),
    reason TEXT
);
CREATE INDEX verdicts_by_group ON verdicts (duplicate_group);

-- The photos that go on to be cropped: the best copy of each picture, with the record that credits it.
CREATE TABLE pictures (
    photo_id TEXT PRIMARY KEY REFERENCES photos,
    record_id TEXT NOT NULL REFERENCES records,
    duplicate_group TEXT NOT NULL,
    conflict INTEGER NOT NULL  -- its copies are filed under more than one species
);
