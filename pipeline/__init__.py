"""From Latin names to a clean, leak-free, taxonomy-labelled image dataset and a trained classifier."""

from pipeline.stages.ingest import ingest
from pipeline.stages.review import review
from pipeline.stages.split import split
from pipeline.stages.dedup import dedup
from pipeline.stages.taxonomy import taxonomy
from pipeline.stages.verify import verify
from taxonomy.errors import UserError

__all__ = [
    "UserError",
    "ingest",
    "review",
    "split",
    "dedup",
    "taxonomy",
    "verify",
]
