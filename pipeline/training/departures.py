"""Where a run departs from the paper that its method or recipe comes from."""

from dataclasses import asdict

from pipeline.settings.train import TrainSettings
from pipeline.training.plan import Plan
from pipeline.training.recipes import PEERS, SELECTING, choose_recipe, many_shot_share

PEER_CHOICES = {"balance": PEERS, "keep_rate": SELECTING, "keep_warmup_epochs": SELECTING}
UNSET = {"tuned_blocks": "all", "patience": "none"}
ALWAYS = {
    "pln-dpm": ["kl_cap ln(classes) (paper: none)"],
    "ride": ["expert_width full (paper: three quarters)", "router none (paper: optional)"],
    "hse": ["rank_by_rank for a fifth of the steps (paper: until each rank has converged)"],
}


def departures(plan: Plan) -> list[str]:
    """Each as 'setting value (paper: value)'."""
    insects = plan.asked.recipe == "insects"
    published = TrainSettings.model_validate({"recipe": "insects" if insects else "paper", "method": plan.method})
    paper = asdict(choose_recipe(published, "cpu", sum(plan.train_counts), many_shot_share(plan.counts)))
    own = {
        key: value for key, value in asdict(plan.recipe).items() if plan.method in PEER_CHOICES.get(key, plan.method)
    }
    if plan.method in SELECTING:
        paper["keep_warmup_epochs"] = 0
    if plan.method == "pln-dpm":
        options = {"selection_scope", "penalty", "temperature_scale", "temperature_form"}
        own |= plan.asked.model_dump(include=options)
        paper |= published.model_dump(include=options) | {"temperature_form": "paper"}
    return [
        f"{key} {_shown(key, value)} (paper: {_shown(key, paper[key])})"
        for key, value in own.items()
        if value != paper[key]
    ] + ALWAYS.get(plan.method, [])


def _shown(key: str, value: object) -> str:
    return UNSET[key] if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
