-- The dataset as the last split left it.
CREATE TABLE samples (
    sample_id TEXT PRIMARY KEY,
    photo_id TEXT NOT NULL REFERENCES photos,
    record_id TEXT NOT NULL REFERENCES records,  -- the record that credits the photo
    species TEXT NOT NULL REFERENCES taxa,
    sex TEXT,
    life_stage TEXT,
    split TEXT NOT NULL CHECK (split IN ('train', 'val', 'test')),
    group_id TEXT NOT NULL
) WITHOUT ROWID;

-- The accepted crops that the last split kept out of the dataset.
CREATE TABLE left_out (
    sample_id TEXT PRIMARY KEY,
    reason TEXT NOT NULL
) WITHOUT ROWID;

-- The split that each photo was given. The row stays when the photo leaves the dataset, so that the photo, its copies
-- and any later crop of it return to that split. A held-out source is in test whatever this table says.
CREATE TABLE placements (
    photo_id TEXT PRIMARY KEY REFERENCES photos,
    split TEXT NOT NULL CHECK (split IN ('train', 'val', 'test'))
) WITHOUT ROWID;
