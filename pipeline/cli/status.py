"""`pipeline status`."""

import pipeline
from pipeline.cli.common import JsonOption, WorkspaceOption, conclude


def status(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show where the dataset stands, and what to run next."""
    result = pipeline.status(workspace=workspace)
    conclude(result, as_json, workspace, result.next_command)
