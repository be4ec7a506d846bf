"""The four Parquet manifests: their columns, and the catalog query behind each."""

from dataclasses import dataclass

from manifests.shots import FEW_BELOW, MANY_ABOVE

LIST_SEPARATOR = {"flags": ";", "given_names": "\x1f"}
INTEGER_COLUMNS = frozenset({"width", "height", "x0", "y0", "x1", "y1", "label", "train", "val", "test"})
FLOAT_COLUMNS = frozenset({"score", "margin"})
BOOLEAN_COLUMNS = frozenset({"queued"})
# A dataset.parquet that version 0.1 wrote lacks these, until it is next written.
LATER_COLUMNS = frozenset(
    {"photo_path", "width", "height", "margin", "dataset_key", "page_url", "label_basis", "observation_id", "observer"}
)


@dataclass(frozen=True)
class Manifest:
    name: str
    query: str
    tables: tuple[str, ...]  # a change in one of these outdates the file


PHOTOS = Manifest(
    "photos",
    "SELECT * FROM record_state ORDER BY record_id",
    ("records", "names", "photos", "fingerprints", "verdicts"),
)
CROPS = Manifest(
    "crops",
    """SELECT sample_id, photo_id, path, species, x0, y0, x1, y1, score, detector, status, flags,
              queued, suggested_species, decision, decided_by, sex, life_stage
       FROM crop_state ORDER BY sample_id""",
    ("crops", "pictures", "records", "names", "decisions", "triage"),
)
# Only `split` writes this one: between splits it stays the whole, leak-free dataset that it was.
DATASET = Manifest("dataset", "SELECT * FROM dataset ORDER BY sample_id", ("samples", "crops", "taxa", "records"))
TAXA = Manifest(
    "taxa",
    f"""SELECT "order", suborder, infraorder, family, subfamily, genus, species, label, given_names,
               resolved_by, resolved_at, coalesce(train, 0) AS train, coalesce(val, 0) AS val,
               coalesce(test, 0) AS test,
               CASE WHEN total > {MANY_ABOVE} THEN 'many' WHEN total < {FEW_BELOW} THEN 'few'
                    WHEN total THEN 'medium' END AS shot_group
        FROM taxa
        JOIN (SELECT species, group_concat(given_name, char(31)) AS given_names
              FROM (SELECT * FROM names ORDER BY given_name) GROUP BY species) USING (species)
        LEFT JOIN (SELECT species, count(*) AS total, sum(split = 'train') AS train, sum(split = 'val') AS val,
                          sum(split = 'test') AS test
                   FROM samples GROUP BY species) USING (species)
        ORDER BY label""",
    ("taxa", "names", "samples"),
)
