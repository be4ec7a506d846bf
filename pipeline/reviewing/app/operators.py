"""The plugin's buttons. Each acts on the crop that is open, or else on the selected ones."""

from typing import Any, ClassVar

from fiftyone.operators import Operator, OperatorConfig, types

from pipeline.console import counted
from pipeline.reviewing.app.desk import Desk
from pipeline.reviewing.app.mirror import Item
from pipeline.reviewing.decisions import LIFE_STAGES, SEXES
from pipeline.reviewing.queue import group_members
from pipeline.reviewing.species import SpeciesNames
from pipeline.reviewing.words import NOT_A_DUPLICATE, UNDO
from pipeline.workspace import open_workspace
from taxonomy.errors import UserError

NOTHING_SELECTED = "Select crops first: tick the box in a tile's corner."


class Button(Operator):  # type: ignore[misc]
    key: ClassVar[str]
    label: ClassVar[str]
    done: ClassVar[str]
    said: ClassVar[dict[str, str]] = {}
    has_form = False

    @property
    def config(self) -> Any:
        return OperatorConfig(name=self.key, label=self.label, dynamic=self.has_form, view_target=False)

    def resolve_placement(self, ctx: Any) -> Any:
        place = types.Places.SAMPLES_VIEWER_ACTIONS if ctx.current_sample else types.Places.SAMPLES_GRID_ACTIONS
        return types.Placement(place, types.Button(label=self.label, prompt=self.has_form))

    def execute(self, ctx: Any) -> None:
        try:
            changed = self.act(ctx, _targets(ctx))
        except UserError as error:
            ctx.ops.notify(str(error), "warning")
            return
        ctx.ops.notify(
            f"{self.done}: {counted(changed, 'change')} saved." if changed else "Nothing changed.", "success"
        )
        ctx.ops.clear_selected_samples()
        ctx.ops.reload_dataset()

    def act(self, ctx: Any, items: list[Item]) -> int:
        if not items:
            raise UserError(NOTHING_SELECTED)
        return Desk.current.decide([(item, self.meaning(ctx, item)) for item in items])

    def meaning(self, ctx: Any, item: Item) -> dict[str, Any]:
        return self.said


class Accept(Button):
    key, label, done, said = "accept", "Accept", "Accepted", {"action": "accept"}


class Reject(Button):
    key, label, done, said = "reject", "Reject", "Rejected", {"action": "reject"}


class CannotTell(Button):
    key, label, done, said = "cannot_tell", "Cannot tell", "Cannot be told to species", {"action": "unidentifiable"}


class NotADuplicate(Button):
    key, label, done, said = "not_a_duplicate", "Not a duplicate", "Not a duplicate", {"command": NOT_A_DUPLICATE}


class Undo(Button):
    key, label, done, said = "undo", "Undo", "Undone", {"command": UNDO}

    def act(self, ctx: Any, items: list[Item]) -> int:
        return super().act(ctx, items) if items else Desk.current.undo_last()


class ChangeSpecies(Button):
    key, label, done, has_form = "change_species", "Change species", "Species changed", True

    def resolve_input(self, ctx: Any) -> Any:
        items, form = _targets(ctx), types.Object()
        with open_workspace(Desk.current.root, lock=False) as workspace:
            everything = SpeciesNames(workspace.catalog).all()
            likely = [item.row["suggested_species"] for item in items if item.sample_id]
            for group in {item.row["duplicate_group"] for item in items}:
                likely += [record["species"] for record in group_members(workspace.catalog, group)]
        choices = types.AutocompleteView()
        for species in filter(None, dict.fromkeys(likely + everything)):
            choices.add_choice(species, label=species)
        form.str("species", label="Species", required=True, view=choices)
        return _dialog(form, self.label, items)

    def act(self, ctx: Any, items: list[Item]) -> int:
        with open_workspace(Desk.current.root, lock=False) as workspace:
            name = SpeciesNames(workspace.catalog).given_name(ctx.params["species"])
        return Desk.current.decide([(item, {"action": "accept", "given_name": name}) for item in items])


class Describe(Button):
    key, label, done, has_form = "describe", "Sex or stage", "Sex or life stage set", True

    def resolve_input(self, ctx: Any) -> Any:
        form = types.Object()
        for field, label, values in ("sex", "Sex", SEXES), ("life_stage", "Life stage", LIFE_STAGES):
            form.enum(field, list(values), label=label, view=types.RadioGroup(orientation="horizontal"))
        return _dialog(form, "Set sex or life stage", _targets(ctx))

    def meaning(self, ctx: Any, item: Item) -> dict[str, Any]:
        return {field: ctx.params.get(field) for field in ("sex", "life_stage")}


BUTTONS = (Accept, Reject, CannotTell, ChangeSpecies, Describe, NotADuplicate, Undo)


def _targets(ctx: Any) -> list[Item]:
    return Desk.current.items([ctx.current_sample] if ctx.current_sample else ctx.selected)


def _dialog(form: Any, title: str, items: list[Item]) -> Any:
    if not items:
        form = types.Object()
        form.view("nothing", types.Warning(label=NOTHING_SELECTED)).invalid = True
    return types.Property(
        form, view=types.PromptView(label=f"{title}: {counted(len(items), 'crop')}", submit_button_label="Save")
    )
