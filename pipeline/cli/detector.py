"""`pipeline detector train` and `pipeline detector evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude
from pipeline.cli.crop import TargetOption
from pipeline.cli.help import Command

BOX_FILES = "a COCO .json, a table with file, x0, y0, x1, y1, or a folder of VOC or YOLO files."
PhotosOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The boxed photos. Default: beside the boxes, or in the dataset.")
]
CategoryOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Take only the boxes of this category. Can be repeated.")
]

detector = typer.Typer(no_args_is_help=True, help="Train a Faster R-CNN, or score one against true boxes.")


@detector.command(cls=Command)
def train(
    boxes: Annotated[Path | None, typer.Option(metavar="PATH", help=f"Also learn from {BOX_FILES}")] = None,
    photos: PhotosOption = None,
    category: CategoryOption = None,
    target: TargetOption = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="light (the default), or resnet50.")] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="Default: up to 30, by the device.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach a Faster R-CNN from the teacher's boxes and review's corrections. `crop` then uses it."""
    result = pipeline.train_detector(
        workspace=workspace,
        boxes=boxes,
        photos=photos,
        categories=category or (),
        target=target,
        model=model,
        epochs=epochs,
    )
    conclude(result, as_json, workspace, "crop")


@detector.command(cls=Command)
def evaluate(
    boxes: Annotated[Path, typer.Argument(metavar="BOXES", help=f"The true boxes: {BOX_FILES}")],
    photos: PhotosOption = None,
    category: CategoryOption = None,
    detector: Annotated[
        str | None, typer.Option(metavar="FILE", help="A trained detector, or 'teacher'. Default: the dataset's own.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="ANIMAL", help="For the teacher. Default: any insect.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a detector's COCO AP on photos that it did not train on."""
    result = pipeline.evaluate_detector(
        boxes, workspace=workspace, photos=photos, categories=category or (), detector=detector, target=target
    )
    conclude(result, as_json, workspace, None)
