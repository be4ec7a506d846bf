"""From Latin names to a clean, leak-free, taxonomy-labelled image dataset and a trained classifier."""

from pipeline.stages.compare import compare
from pipeline.stages.crop import crop
from pipeline.stages.dedup import dedup
from pipeline.stages.demo import demo
from pipeline.stages.detector import evaluate_detector, train_detector
from pipeline.stages.evaluate import evaluate
from pipeline.stages.export import export
from pipeline.stages.export_model import export_model
from pipeline.stages.ingest import ingest
from pipeline.stages.load_dataset import load_dataset
from pipeline.stages.predict import predict
from pipeline.stages.release import list_releases, release
from pipeline.stages.report import report
from pipeline.stages.review import review
from pipeline.stages.run import run
from pipeline.stages.serve import serve
from pipeline.stages.split import split
from pipeline.stages.status import status
from pipeline.stages.taxonomy import taxonomy
from pipeline.stages.train import train
from pipeline.stages.verify import verify
from taxonomy.errors import UserError

__all__ = [
    "UserError",
    "compare",
    "crop",
    "dedup",
    "demo",
    "evaluate",
    "evaluate_detector",
    "export",
    "export_model",
    "ingest",
    "list_releases",
    "load_dataset",
    "predict",
    "release",
    "report",
    "review",
    "run",
    "serve",
    "split",
    "status",
    "taxonomy",
    "train",
    "train_detector",
    "verify",
]
