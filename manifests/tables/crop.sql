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
    doubt TEXT  -- why the box needs a look; null for a sure one
);
CREATE INDEX crops_by_photo ON crops (photo_id);
