"""Demo: draws a small collection and takes it through every stage."""

from pipeline.console import say
from pipeline.stages.run import RunResult, run
from pipeline.workspace import WorkspaceLike, open_workspace
from taxonomy.errors import UserError

DEMO_FOLDER = "demo-dataset"
PER_SPECIES = 11


def demo(*, workspace: WorkspaceLike = None) -> RunResult:
    """Works in ./demo-dataset, whatever PIPELINE_WORKSPACE says: drawings must never join a real dataset."""
    from pipeline.demo_collection import PLANTED, draw_collection

    with open_workspace(workspace or DEMO_FOLDER, create=True) as ws:
        if not ws.catalog.recall("demo") and ws.catalog.value("SELECT count(*) FROM records"):
            raise UserError(
                f"{ws.root} holds a real dataset, and the demo would add drawings to it. Name a new folder."
            )
        ws.catalog.remember("demo", True)
        drawings = ws.root / "drawings"
        count = draw_collection(drawings, PER_SPECIES)
    say(f"demo: these {count} pictures are drawn by the program. They are not photos. See {drawings}")
    say(f"  Planted among them: {PLANTED}.")
    result = run(drawings, workspace=ws.root, offline=True)
    say("demo: the stages and models were the real ones, but scores on drawings say nothing about photos.")
    return result
