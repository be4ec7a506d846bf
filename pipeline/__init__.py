"""From Latin names to a clean, leak-free, taxonomy-labelled image dataset and a trained classifier."""

from pipeline.stages.taxonomy import taxonomy
from taxonomy.errors import UserError

__all__ = [
    "UserError",
    "taxonomy",
]
