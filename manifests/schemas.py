"""The four Parquet manifests: their columns, and the catalog query behind each."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from manifests.shots import FEWEST

LIST_SEPARATOR = {"flags": ";", "given_names": "\x1f"}
INTEGER_COLUMNS = frozenset({"width", "height", "x0", "y0", "x1", "y1", "label", "train", "val", "test"})
FLOAT_COLUMNS = frozenset({"score", "margin"})
BOOLEAN_COLUMNS = frozenset({"queued"})
# A dataset.parquet that version 0.1 wrote lacks these, until it is next written.
LATER_COLUMNS = frozenset(
    {"photo_path", "width", "height", "margin", "dataset_key", "page_url", "label_basis", "observation_id", "observer"}
)
# The column by which the journal knows a changed row of each table.
KEYS = {
    "names": "given_name",
    "taxa": "species",
    **dict.fromkeys(("records", "verdicts"), "record_id"),
    **dict.fromkeys(("photos", "fingerprints", "pictures"), "photo_id"),
    **dict.fromkeys(("crops", "decisions", "triage", "samples"), "sample_id"),
}
SAME_KEY = "SELECT * FROM changed"


@dataclass(frozen=True)
class Manifest:
    name: str
    rows: str
    key: str  # unique; the file is sorted by it
    # A change in one of these outdates the file. Each has the query that leads from the `changed` keys of that table
    # to the keys of the rows that show them, or None to write the file anew.
    tables: Mapping[str, str | None] = field(compare=False)

    @property
    def query(self) -> str:
        return f"{self.rows} ORDER BY {self.key}"


PHOTOS = Manifest(
    "photos",
    "SELECT * FROM record_state",
    "record_id",
    {
        **dict.fromkeys(("records", "verdicts"), SAME_KEY),
        **dict.fromkeys(("photos", "fingerprints"), "SELECT record_id FROM records WHERE photo_id IN changed"),
        "names": "SELECT record_id FROM records WHERE given_name IN changed",
    },
)
_CROPS_OF_RECORDS = "SELECT sample_id FROM pictures CROSS JOIN crops USING (photo_id) WHERE record_id IN"
CROPS = Manifest(
    "crops",
    """SELECT sample_id, photo_id, path, species, x0, y0, x1, y1, score, detector, status, flags,
              queued, suggested_species, decision, decided_by, sex, life_stage
       FROM crop_state""",
    "sample_id",
    {
        **dict.fromkeys(("crops", "decisions", "triage"), SAME_KEY),
        "pictures": "SELECT sample_id FROM crops WHERE photo_id IN changed",
        "records": f"{_CROPS_OF_RECORDS} changed",
        "names": f"""{_CROPS_OF_RECORDS} (SELECT record_id FROM records WHERE given_name IN changed)
                     UNION ALL SELECT sample_id FROM decisions WHERE given_name IN changed""",
    },
)
# Only `split` writes this one: between splits it stays the whole, leak-free dataset that it was.
DATASET = Manifest(
    "dataset",
    "SELECT * FROM dataset",
    "sample_id",
    {
        **dict.fromkeys(("samples", "crops"), SAME_KEY),
        "taxa": "SELECT sample_id FROM samples WHERE species IN changed",
        "records": "SELECT sample_id FROM samples WHERE record_id IN changed",
    },
)
_SHOT_GROUP = " ".join(f"WHEN total >= {fewest} THEN '{group}'" for group, fewest in FEWEST.items())
TAXA = Manifest(
    "taxa",
    f"""SELECT "order", suborder, infraorder, family, subfamily, genus, species, label, given_names,
               resolved_by, resolved_at, coalesce(train, 0) AS train, coalesce(val, 0) AS val,
               coalesce(test, 0) AS test, CASE {_SHOT_GROUP} END AS shot_group
        FROM taxa
        JOIN (SELECT species, group_concat(given_name, char(31)) AS given_names
              FROM (SELECT * FROM names ORDER BY given_name) GROUP BY species) USING (species)
        LEFT JOIN (SELECT species, count(*) AS total, sum(split = 'train') AS train, sum(split = 'val') AS val,
                          sum(split = 'test') AS test
                   FROM samples GROUP BY species) USING (species)""",
    "label",
    dict.fromkeys(("taxa", "names", "samples")),
)
