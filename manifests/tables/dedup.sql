CREATE TABLE fingerprints (
    photo_id TEXT PRIMARY KEY REFERENCES photos,
    phash TEXT NOT NULL,
    look TEXT NOT NULL DEFAULT 'colour',  -- 'colour', 'grey' or 'blank'
    codes BLOB NOT NULL DEFAULT x''  -- the compact index: a few codes of 8 bytes
);

-- What the wide search reads. Apart from `fingerprints`, so that a pass over that table stays quick.
CREATE TABLE sketches (
    photo_id TEXT PRIMARY KEY REFERENCES photos,
    views BLOB NOT NULL  -- the whole photo, then the picture inside its frame, if any; see pipeline.matching.views
);

-- A photo has been matched against the compact index, and widely against the others of this scope.
CREATE TABLE matched (
    photo_id TEXT NOT NULL REFERENCES photos,
    scope TEXT NOT NULL,
    PRIMARY KEY (photo_id, scope)
) WITHOUT ROWID;

-- Pairs of photos that must share a split. Only a 'copy' is also dropped from the dataset; the other kind is 'burst'.
CREATE TABLE links (
    photo_a TEXT NOT NULL REFERENCES photos,
    photo_b TEXT NOT NULL REFERENCES photos,
    kind TEXT NOT NULL,
    loss REAL,  -- of a copy: from 0 for equal pixels to 1 for the weakest match that counts
    transform TEXT,  -- JSON: the 2 x 3 affine map from photo b to photo a, each taken as the unit square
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
-- A group has several rows only where people have reviewed several of its copies.
CREATE TABLE pictures (
    photo_id TEXT PRIMARY KEY REFERENCES photos,
    record_id TEXT NOT NULL REFERENCES records,
    duplicate_group TEXT NOT NULL,
    conflict INTEGER NOT NULL  -- its copies are filed under more than one species
);
