"""From Latin names to a clean, leak-free, taxonomy-labelled image dataset and a trained classifier."""

from pipeline.stages.crop import crop
from pipeline.stages.dedup import dedup
from pipeline.stages.demo import demo
from pipeline.stages.detector import evaluate_detector, train_detector
from pipeline.stages.ingest import ingest
from pipeline.stages.review import review
from pipeline.stages.run import run
from pipeline.stages.split import split
from pipeline.stages.status import status
from pipeline.stages.taxonomy import taxonomy
from pipeline.stages.train import train
from pipeline.stages.verify import verify
from taxonomy.errors import UserError

__all__ = [
    "UserError",
    "crop",
    "dedup",
    "demo",
    "evaluate_detector",
    "ingest",
    "review",
    "run",
    "split",
    "status",
    "taxonomy",
    "train",
    "train_detector",
    "verify",
]
