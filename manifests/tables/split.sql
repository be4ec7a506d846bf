-- The dataset as the last split left it.
CREATE TABLE samples (
    sample_id TEXT PRIMARY KEY,
    photo_id TEXT NOT NULL REFERENCES photos,
    species TEXT NOT NULL REFERENCES taxa,
    split TEXT NOT NULL CHECK (split IN ('train', 'val', 'test')),
    group_id TEXT NOT NULL
);
