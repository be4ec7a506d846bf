"""The plugin's buttons. Each acts on the crop that is open, or else on the selected ones."""

from typing import Any, ClassVar

from fiftyone.operators import Operator, OperatorConfig, types

from pipeline.console import counted
from pipeline.reviewing.app.desk import Desk
from pipeline.reviewing.app.mirror import Item
from pipeline.reviewing.decisions import LIFE_STAGES, SEXES
from pipeline.reviewing.queue import group_members
from pipeline.reviewing.words import NOT_A_DUPLICATE, UNDO
from pipeline.workspace import open_workspace
from taxonomy.errors import UserError

NOTHING_SELECTED = "Select crops first: tick the box in a tile's corner."


class Button(Operator):  # type: ignore[misc]
    key: ClassVar[str]
    label: ClassVar[str]
    done: ClassVar[str]
    explanation: ClassVar[str]
    said: ClassVar[dict[str, str]] = {}
    has_form = False
    moves_on = True  # from an open crop to the next

    @property
    def config(self) -> Any:
        return OperatorConfig(name=self.key, label=self.label, description=self.explanation, view_target=False)

    def resolve_placement(self, ctx: Any) -> Any:
        """Above an open crop, which hides the panel."""
        button = types.Button(label=self.label, prompt=self.has_form)
        return types.Placement(types.Places.SAMPLES_VIEWER_ACTIONS, button)

    def execute(self, ctx: Any) -> None:
        following = _following(ctx) if ctx.current_sample and self.moves_on else None
        try:
            changed = self.act(ctx, _targets(ctx))
        except UserError as error:
            ctx.ops.notify(str(error), "warning")
            return
        outcome = f"{self.done}: {counted(changed, 'change')} saved." if changed else "Nothing changed."
        ctx.ops.notify(outcome, "success" if changed else "info")
        ctx.ops.clear_selected_samples()
        ctx.ops.reload_dataset()
        if following:
            ctx.ops.open_sample(**following)
        elif ctx.current_sample and self.moves_on:
            ctx.ops.close_sample()

    def act(self, ctx: Any, items: list[Item]) -> int:
        if not items:
            raise UserError(NOTHING_SELECTED)
        return Desk.current.decide([(item, self.meaning(ctx, item)) for item in items])

    def meaning(self, ctx: Any, item: Item) -> dict[str, Any]:
        return self.said


class Accept(Button):
    key, label, done, said = "accept", "Accept", "Accepted", {"action": "accept"}
    explanation = "The box and the species shown are right."


class Reject(Button):
    key, label, done, said = "reject", "Reject", "Rejected", {"action": "reject"}
    explanation = "Not for the dataset: no animal, or the wrong one."


class UseSuggested(Button):
    key, label, done = "use_suggested", "Use suggested", "Species changed"
    explanation = "Accept each crop as the species after its arrow."

    def act(self, ctx: Any, items: list[Item]) -> int:
        if not all(dict(item.row).get("suggested_species") for item in items):
            raise UserError("Nothing changed: a selected crop has no suggested species.")
        return super().act(ctx, items)

    def meaning(self, ctx: Any, item: Item) -> dict[str, Any]:
        return {"action": "accept", "given_name": Desk.current.names.given_name(item.row["suggested_species"])}


class CannotTell(Button):
    key, label, done, said = "cannot_tell", "Cannot tell", "Cannot be told to species", {"action": "unidentifiable"}
    explanation = "An animal, but it cannot be told to species."


class NotADuplicate(Button):
    key, label, done, said = "not_a_duplicate", "Not a duplicate", "Not a duplicate", {"command": NOT_A_DUPLICATE}
    explanation = "The copy is a photo of its own. Keep both."


class Undo(Button):
    key, label, done, said = "undo", "Undo", "Undone", {"command": UNDO}
    explanation = "Take back the selected crops' last decision or, with none selected, your last step."
    moves_on = False

    def act(self, ctx: Any, items: list[Item]) -> int:
        # An open crop with nothing to take back is the one that the last decision moved on to.
        changed = super().act(ctx, items) if items else 0
        return changed if changed or (items and not ctx.current_sample) else Desk.current.undo_last()


class ChangeSpecies(Button):
    key, label, done, has_form = "change_species", "Change species", "Species changed", True
    explanation = "Accept as another species."

    def resolve_input(self, ctx: Any) -> Any:
        items, form = _targets(ctx), types.Object()
        likely = [dict(item.row).get("suggested_species") for item in items]
        with open_workspace(Desk.current.root, lock=False) as workspace:
            for group in {item.row["duplicate_group"] for item in items}:
                likely += [record["species"] for record in group_members(workspace.catalog, group)]
        choices = types.AutocompleteView()
        for species in filter(None, dict.fromkeys(likely + Desk.current.names.all())):
            choices.add_choice(species, label=species)
        form.str("species", label="Species", required=True, view=choices)
        form.bool("is_new", label="This species is new to the dataset", default=False, view=types.CheckboxView())
        return _dialog(form, self.label, items)

    def act(self, ctx: Any, items: list[Item]) -> int:
        if items and ctx.params.get("is_new"):
            Desk.current.add_species(ctx.params["species"])
        return super().act(ctx, items)

    def meaning(self, ctx: Any, item: Item) -> dict[str, Any]:
        name = Desk.current.names.given_name(ctx.params["species"], "If it is new, tick the box that says so.")
        return {"action": "accept", "given_name": name}


class Describe(Button):
    key, label, done, has_form = "describe", "Sex or stage", "Sex or life stage set", True
    explanation = "Record the sex or the life stage."
    moves_on = False

    def resolve_input(self, ctx: Any) -> Any:
        form = types.Object()
        for field, label, values in ("sex", "Sex", SEXES), ("life_stage", "Life stage", LIFE_STAGES):
            form.enum(field, list(values), label=label, view=types.RadioGroup(orientation="horizontal"))
        return _dialog(form, "Set sex or life stage", _targets(ctx))

    def meaning(self, ctx: Any, item: Item) -> dict[str, Any]:
        return {field: ctx.params.get(field) for field in ("sex", "life_stage")}


BUTTONS = (Accept, Reject, CannotTell, UseSuggested, ChangeSpecies, Describe, NotADuplicate, Undo)


def _targets(ctx: Any) -> list[Item]:
    return Desk.current.items([ctx.current_sample] if ctx.current_sample else ctx.selected)


def _following(ctx: Any) -> dict[str, str] | None:
    """The tile after the open one, in the view as it is filtered and sorted."""
    groups = ctx.view.values("group.id")
    later = [groups[groups.index(str(item.group)) + 1 :] for item in _targets(ctx) if str(item.group) in groups]
    if not later or not later[0]:
        return None
    return {"id": ctx.dataset.get_group(later[0][0])["crop"].id, "group_id": later[0][0]}


def _dialog(form: Any, title: str, items: list[Item]) -> Any:
    if not items:
        form = types.Object()
        form.view("nothing", types.Warning(label=NOTHING_SELECTED)).invalid = True
    return types.Property(
        form, view=types.PromptView(label=f"{title}: {counted(len(items), 'crop')}", submit_button_label="Save")
    )
