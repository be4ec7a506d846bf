-- Append-only. A crop's latest row holds.
CREATE TABLE decisions (
    decision_id INTEGER PRIMARY KEY,
    decided_at TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    sample_id TEXT NOT NULL,
    photo_id TEXT NOT NULL REFERENCES photos,
    x0 INTEGER NOT NULL,
    y0 INTEGER NOT NULL,
    x1 INTEGER NOT NULL,
    y1 INTEGER NOT NULL,
    action TEXT NOT NULL,  -- 'accept', 'reject' or 'undo'
    given_name TEXT  -- what the crop was accepted as
);
CREATE INDEX decisions_by_sample ON decisions (sample_id, decision_id);
CREATE INDEX decisions_by_photo ON decisions (photo_id);
