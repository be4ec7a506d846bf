"""What `split` reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from manifests.catalog import Catalog
from manifests.splitting.model import SPLITS
from manifests.splitting.plan import TOO_FEW, Known, Plan, without_test
from manifests.splitting.store import PENDING
from pipeline.console import counted
from pipeline.settings.split import SplitSettings

NOTICEABLY_OFF = 0.03  # a split's share, from the ratio


@dataclass(frozen=True)
class SplitResult:
    train: int
    val: int
    test: int
    species: int
    groups: int
    pending: int  # crops that await review, and are in no split
    left_out: dict[str, int]  # accepted crops, by reason
    left_out_species: list[str]
    gaps: dict[str, list[str]]  # for each split, the species that it lacks
    notes: list[str]
    moved: dict[str, int] = field(default_factory=dict)  # by this call, as in {"test to train": 2}

    def summary(self) -> str:
        counts = (self.train, self.val, self.test)
        shares = ", ".join(f"{n:,} {name} ({n / sum(counts):.1%})" for name, n in zip(SPLITS, counts, strict=True))
        lines = [
            f"split: {counted(sum(counts), 'sample')} of {self.species:,} species "
            f"in {counted(self.groups, 'group')}: {shares}."
        ]
        for reason, count in self.left_out.items():
            which = f" ({listed(self.left_out_species)})" if reason == TOO_FEW else ""
            lines.append(f"Left out: {counted(count, 'crop')}, {reason}{which}.")
        if self.pending:
            lines.append(f"Left out until `pipeline review`: {counted(self.pending, 'pending crop')}.")
        lines += [f"Not in {name}: {len(gap):,} species ({listed(gap)})." for name, gap in self.gaps.items() if gap]
        return "\n  ".join(lines + self.notes)


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def describe(catalog: Catalog, plan: Plan, known: Known, settings: SplitSettings) -> SplitResult:
    cells: Counter[tuple[str, str]] = Counter()
    for (name, _, _, split), count in plan.totals.samples.items():
        cells[name, split] += count
    species = sorted({name for name, _ in cells})
    counts = [sum(cells[name, split] for name in species) for split in SPLITS]
    wanted = [split for split, share, count in zip(SPLITS, settings.ratio, counts, strict=True) if share or count]
    gaps = {split: [name for name in species if split in wanted and not cells[name, split]] for split in SPLITS}

    notes = []
    if settings.test_source:
        notes.append(f"Test is the source '{settings.test_source}', held out until --no-test-source.")
    if gaps["train"]:
        notes.append(
            "A model cannot learn a species that is not in train. Add photos of it"
            + ("." if settings.test_source or known.given else ", or run `pipeline split --reshuffle`.")
        )
    if settings.group_by == "observer" and (
        nameless := catalog.value(
            "SELECT count(*) FROM pictures JOIN records USING (record_id) WHERE coalesce(trim(observer), '') = ''"
        )
    ):
        notes.append(f"No observer is known for {counted(nameless, 'photo')}, which cannot be grouped by one.")
    notes += _given_notes(plan, known) + _ratio_notes(counts, plan, known, settings)
    return SplitResult(
        train=counts[0],
        val=counts[1],
        test=counts[2],
        species=len(species),
        groups=plan.totals.groups.total(),
        pending=catalog.value(PENDING),
        left_out=dict(sorted(Counter(plan.left_out.values()).items())),
        left_out_species=sorted({sample.species for sample, reason in plan.left_out.items() if reason == TOO_FEW}),
        gaps=gaps,
        notes=notes,
    )


def _given_notes(plan: Plan, known: Known) -> list[str]:
    splits = dict(zip(plan.groups, plan.splits, strict=True)) if known.given else {}
    outcomes = [splits[group] == split for photo, split in known.given if (group := known.group_of(photo)) in splits]
    if not outcomes:
        return []
    note = f"{sum(outcomes):,} of the {counted(len(outcomes), 'photo')} that came with a split keep it."
    return [note if all(outcomes) else f"{note} The others would leak, or were already placed."]


def _ratio_notes(counts: list[int], plan: Plan, known: Known, settings: SplitSettings) -> list[str]:
    """The likely causes, if the totals are well off the ratio."""
    ratio = settings.ratio if not known.held_out else without_test(settings.ratio)
    counts = counts if not known.held_out else [*counts[:2], 0]
    total = sum(counts)
    off = max(abs(count - share * total) for count, share in zip(counts, ratio, strict=True))
    if off <= max(2, NOTICEABLY_OFF * total) or known.given:
        return []
    causes = []
    if (largest := max(plan.totals.groups)) >= off:
        causes.append(f"groups stay whole, and the largest holds {largest:,} samples")
    if hits := sum(count for (_, _, hit, _), count in plan.totals.samples.items() if hit):
        causes.append(f"unreviewed search hits ({hits:,}) go to train")
    if known.placements or known.rest.samples:
        causes.append("earlier samples stay where they are, until `pipeline split --reshuffle`")
    return [f"The totals are off the ratio: {'; '.join(causes) or 'each species fills train first'}."]
