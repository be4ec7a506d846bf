"""One writer per format."""

from pipeline.exporting.formats.coco import Coco
from pipeline.exporting.formats.folders import Folders
from pipeline.exporting.formats.hugging_face import HuggingFace
from pipeline.exporting.formats.web_dataset import WebDataset
from pipeline.exporting.formats.writer import Writer

WRITERS: dict[str, type[Writer]] = {"folders": Folders, "parquet": HuggingFace, "webdataset": WebDataset, "coco": Coco}
