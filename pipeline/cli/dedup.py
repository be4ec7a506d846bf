"""`pipeline dedup`."""

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def dedup(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Group the copies of each picture, and keep the best."""
    conclude(pipeline.dedup(workspace), as_json, workspace, "crop")
