-- Append-only. Each row is the whole state that a person left a crop in, so a crop's latest row holds.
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
    action TEXT NOT NULL,  -- the verdict: 'accept', 'reject', 'unidentifiable', or 'none' while there is none
    given_name TEXT,  -- what the crop was accepted as
    sex TEXT,
    life_stage TEXT,
    flags TEXT,  -- what the crop was flagged for when the person saw it
    earlier_box TEXT,  -- JSON: the box that this row moved, with its detector and score; {} if it drew a new one
    sheet TEXT,  -- the name of the spreadsheet that it came from; null for the App
    step INTEGER,  -- shared by the rows of one click or one imported file, here and in duplicate_decisions
    undoes INTEGER REFERENCES decisions
);
CREATE INDEX decisions_by_sample ON decisions (sample_id, decision_id);
CREATE INDEX decisions_by_photo ON decisions (photo_id);
CREATE INDEX decisions_by_step ON decisions (step);

-- Append-only: whether a photo that dedup took for a copy is a picture of its own. A photo's latest row holds.
CREATE TABLE duplicate_decisions (
    decision_id INTEGER PRIMARY KEY,
    decided_at TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    photo_id TEXT NOT NULL REFERENCES photos,
    separate INTEGER NOT NULL,  -- 0 takes an earlier row back
    step INTEGER
);

-- Triage's reasons for a look. They queue a crop, and never take it out of the dataset.
CREATE TABLE triage (
    sample_id TEXT PRIMARY KEY,
    flags TEXT NOT NULL,
    suggested_species TEXT,
    suspicion REAL  -- how much better the suggested species fits than the crop's own
) WITHOUT ROWID;

-- The crops that look most like their species, to show beside a doubtful one.
CREATE TABLE typical_crops (
    sample_id TEXT PRIMARY KEY
) WITHOUT ROWID;
