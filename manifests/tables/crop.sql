-- One row per box, as the detector left it. The view crop_state adds what people decided.
CREATE TABLE crops (
    sample_id TEXT PRIMARY KEY,
    photo_id TEXT NOT NULL REFERENCES photos,
    path TEXT NOT NULL,
    x0 INTEGER NOT NULL,
    y0 INTEGER NOT NULL,
    x1 INTEGER NOT NULL,
    y1 INTEGER NOT NULL,
    margin REAL NOT NULL,
    score REAL,
    detector TEXT NOT NULL,
    search TEXT NOT NULL,  -- the settings that the photo was searched with; others make the row out of date
    doubt TEXT,  -- why the box needs a look; null for a sure one
    likeness REAL,  -- to the sure crops, where it was measured
    next_step TEXT  -- what the crop stage has yet to do with it; null when nothing
);
CREATE INDEX crops_by_photo ON crops (photo_id);
CREATE INDEX crops_unfinished ON crops (next_step) WHERE next_step IS NOT NULL;

-- The teacher's boxes, kept so that a detector never has to learn from its own.
CREATE TABLE lessons (
    photo_id TEXT NOT NULL REFERENCES photos,
    target TEXT NOT NULL,
    boxes TEXT,  -- JSON: [[x0, y0, x1, y1], ...] in pixels, [] for no animal; null where the teacher stayed in doubt
    PRIMARY KEY (photo_id, target)
);
