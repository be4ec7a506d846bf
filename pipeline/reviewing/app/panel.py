"""The column of buttons beside the grid. FiftyOne's own toolbar has no room for them on a laptop's screen."""

from typing import Any

import fiftyone as fo
from fiftyone.operators import Panel, PanelConfig, types

from pipeline.reviewing.app.operators import BUTTONS

NAME = "decide"
ARRANGEMENT = "review"
HELP = """Click a crop to see it in its photo and beside typical crops. *Annotate* moves or draws boxes there.

The menu at the top left has a view for each reason. Each decision is saved at once."""


class Decide(Panel):  # type: ignore[misc]
    @property
    def config(self) -> Any:
        return PanelConfig(name=NAME, label="Decide", icon="task_alt")

    def render(self, ctx: Any) -> Any:
        panel = types.Object()
        panel.md("**Tick crops, then:**", name="first")
        for button in BUTTONS:
            panel.btn(
                button.key,
                label=button.label,
                title=button.explanation,
                on_click=f"{self.plugin_name}/{button.key}",
                prompt=button.has_form,
                variant="contained" if button.key in ("accept", "reject") else "outlined",
                componentsProps={"button": {"sx": {"textTransform": "none", "width": "100%", "color": "inherit"}}},
            )
        panel.md(HELP, name="help")
        return types.Property(panel, view=types.GridView(gap=1, pad=1))


def save_arrangement(dataset: Any) -> Any:
    """The buttons, then the grid. It is saved, since the App would call it "Unsaved", as if the decisions were."""
    panels = fo.Panel(type=NAME, pinned=True), fo.Panel(type="Samples", pinned=True)
    columns = [fo.Space(children=[panel], active_child=panel.component_id) for panel in panels]
    dataset.save_workspace(ARRANGEMENT, fo.Space(children=columns, orientation="horizontal", sizes=[0.16, 0.84]))
    return dataset.load_workspace(ARRANGEMENT)
