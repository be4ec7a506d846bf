"""From Latin names to a clean, leak-free, taxonomy-labelled image dataset and a trained classifier."""

from taxonomy.errors import UserError

__all__ = [
    "UserError",
]
