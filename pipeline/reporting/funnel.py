"""From the records met to the samples in the dataset. Each step's changes lead exactly to its count."""

from collections import Counter
from dataclasses import dataclass

from manifests.catalog import Catalog

MOST_REASONS = 8


@dataclass(frozen=True)
class Step:
    name: str
    count: int
    changes: dict[str, int]  # since the step before, by reason; a loss is negative


def funnel(catalog: Catalog) -> list[Step]:
    """Needs a census."""

    def lost(query: str, prefix: str = "") -> dict[str, int]:
        reasons = Counter[str]()
        for reason, count in catalog.execute(query):
            reasons[prefix + (reason or "no reason given").partition(":")[0].partition(";")[0]] += count
        named = {reason: -count for reason, count in reasons.most_common(MOST_REASONS)}
        return named | {f"{prefix}other reasons": -reasons.total() - sum(named.values())}

    steps = [Step("Records met", catalog.value("SELECT count(*) FROM met"), {})]

    def step(name: str, count_query: str, changes: dict[str, int], rest: str) -> None:
        count = catalog.value(f"SELECT count(*) FROM {count_query}")
        changes[rest] = changes.get(rest, 0) + count - steps[-1].count - sum(changes.values())
        steps.append(Step(name, count, {reason: change for reason, change in changes.items() if change}))

    unusable = lost("SELECT reason, count(*) FROM met WHERE status IN ('failed', 'rejected') GROUP BY 1")
    step("Usable photos", "met WHERE status NOT IN ('failed', 'rejected')", unusable, "other reasons")

    copies = lost("SELECT 'copy of another photo', count(*) FROM met WHERE status = 'duplicate'")
    step("Distinct photos", "met WHERE goes_on", copies, "copy filed under another species")

    waiting = lost("SELECT 'not cropped yet', count(*) FROM items WHERE status = 'uncropped'")
    step("Crops", "items WHERE status != 'uncropped'", waiting, "further animals in the same photo")

    doubts = lost("SELECT flags, count(*) FROM items WHERE status = 'pending' GROUP BY 1", "pending, ")
    step("Crops accepted", "items WHERE status = 'accepted'", doubts, "rejected in review")

    left_out = lost("SELECT reason, count(*) FROM left_out GROUP BY 1")
    was_split = catalog.value("SELECT 1 FROM samples")
    step("In the dataset", "samples", left_out, "changed since the last split" if was_split else "not split yet")
    return steps
