"""The catalog at one moment, in the two tables that the page's counts are taken from."""

from manifests.catalog import Catalog

_TABLES = (
    # `goes_on`: the record that stands for its picture. Before dedup, every usable record does.
    """CREATE TEMP TABLE met AS
       SELECT record_id, species, source, status, reason,
              status = 'kept' OR (status = 'conflict' AND record_id IN (SELECT record_id FROM pictures)) AS goes_on
       FROM record_state""",
    # Each crop, and each photo that is yet to be cropped. `usable` are those that could be trained on, as of now.
    """CREATE TEMP TABLE items AS
       SELECT record_id, path, species, c.status, flags, c.status = 'accepted' AS usable,
              c.life_stage, c.sex, source, license, setting, label_basis
       FROM crop_state c JOIN records USING (record_id) WHERE species IS NOT NULL""",
    """INSERT INTO items
       SELECT record_id, path, species, 'uncropped', NULL, met.status = 'kept',
              life_stage, sex, met.source, license, setting, label_basis
       FROM met JOIN records USING (record_id) JOIN photos USING (photo_id)
       WHERE goes_on AND record_id NOT IN (SELECT record_id FROM items)""",
)


def take_census(catalog: Catalog) -> None:
    """Call it within a `snapshot`. `met` and `items` exist until that ends."""
    for statement in _TABLES:
        catalog.execute(statement)
