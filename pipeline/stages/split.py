"""Split: puts each accepted crop in train, val or test, and writes dataset.parquet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from math import dist
from pathlib import Path

from manifests.bulk import no_garbage_collection, snapshot
from manifests.parquet import emit, is_current, is_whole
from manifests.schemas import DATASET, LATER_COLUMNS, TAXA
from manifests.splitting import store
from manifests.splitting.groups import find_groups
from manifests.splitting.plan import LINKED_TO_HELD_OUT, Known, Plan, Sample, plan_split
from manifests.splitting.reading import read_all, read_changes, remember_totals
from pipeline.console import counted
from pipeline.settings.split import GroupBy, SplitSettings
from pipeline.stages.crop import crop
from pipeline.stages.crop import is_up_to_date as is_cropped
from pipeline.stages.dedup import is_up_to_date as is_deduplicated
from pipeline.stages.split_result import SplitResult, describe, listed
from pipeline.workspace import Workspace, WorkspaceLike, open_workspace
from taxonomy.errors import UserError


def split(
    *,
    workspace: WorkspaceLike = None,
    ratio: Sequence[float | str] | None = None,
    seed: int | None = None,
    group_by: GroupBy | None = None,
    min_per_species: int | None = None,
    test_source: str | None = None,
    given_splits: bool | None = None,
    reshuffle: bool = False,
) -> SplitResult:
    """Splits the accepted crops, leaving earlier ones where they are unless `reshuffle` or the ratio is new.

    All options but `reshuffle` hold for later calls too. `test_source=""` ends a hold-out.
    """
    options = {
        "ratio": ratio,
        "seed": seed,
        "group_by": group_by,
        "min_per_species": min_per_species,
        "test_source": test_source,
        "given_splits": given_splits,
    }
    with open_workspace(workspace) as ws:
        ws.settings.resolve(SplitSettings, **options)  # a mistyped option should not wait for the detector
        crop(workspace=ws)
        return split_crops(ws, reshuffle=reshuffle, **options)


def split_crops(ws: Workspace, *, reshuffle: bool = False, **options: object) -> SplitResult:
    """The stage's own work, on the crops and links as they stand."""
    settings = ws.settings.resolve(SplitSettings, **options)
    worked = reshuffle or not is_up_to_date(ws, settings)
    if worked:
        result = _split(ws, settings, options, reshuffle)
    else:
        ws.settings.remember(SplitSettings, **options)
        result = SplitResult(**ws.catalog.recall("split")["result"])
    ws.emit(DATASET)
    return ws.finish(result, worked=worked)


def is_up_to_date(ws: Workspace, settings: SplitSettings | None = None) -> bool:
    """Whether the last split still fits the catalog. It does not ask whether the earlier stages are up to date."""
    stamps = [_input_stamp(ws, settings or ws.settings.resolve(SplitSettings)), ws.catalog.stamp(store.OUTPUT_TABLES)]
    return bool(ws.catalog.recall("split", {}).get("stamps") == stamps)


def current_dataset(ws: Workspace) -> Path:
    """dataset.parquet, brought up to date. Only that takes the lock, so many processes can ask for it at once."""
    import pyarrow.parquet as pq

    path = ws.manifest_path(DATASET)
    is_written = is_current(ws.catalog, DATASET, path) and is_whole(path)
    if not (is_deduplicated(ws) and is_cropped(ws) and is_up_to_date(ws) and is_written):
        split(workspace=ws)
    if not LATER_COLUMNS.issubset(pq.read_schema(path).names):
        with ws.locked():
            emit(ws.catalog, DATASET, path, anew=True)
    return path


def _input_stamp(ws: Workspace, settings: SplitSettings) -> str:
    return ws.catalog.stamp(store.INPUT_TABLES, settings.model_dump())


@no_garbage_collection()
def _split(ws: Workspace, settings: SplitSettings, options: dict[str, object], reshuffle: bool) -> SplitResult:
    catalog, chosen = ws.catalog, settings.model_dump()
    last = catalog.recall("split")
    before = SplitSettings(**last["settings"]) if last else settings
    afresh = reshuffle or dist(before.ratio, settings.ratio) > 1e-9
    by_observer = settings.group_by == "observer"
    with snapshot(catalog):
        stamp = _input_stamp(ws, settings)  # a decision made from here on must outdate this split
        given = store.given_splits(catalog) if settings.given_splits else ()
        if by_observer or given or settings.test_source:  # these reach beyond the groups that new rows touch
            read = read_all(catalog)
        else:
            read = read_changes(catalog, chosen, settings.min_per_species, afresh=afresh)
        known = Known(
            groups=find_groups(catalog, by_observer=by_observer, scope=read.scope),
            placements={} if afresh else store.placements(catalog, read.scope),
            given=given,
            held_out=_held_out(ws, settings.test_source, read.samples) if read.samples else set(),
            rest=read.rest,
        )
    if not (read.samples or read.rest.samples):
        _withdraw(ws)
        raise UserError(_why_no_crops(ws))
    plan = plan_split(read.samples, known, settings.ratio, settings.seed, settings.min_per_species)
    _refuse_if_useless(plan, settings)
    result = describe(catalog, plan, known, settings)
    with catalog.transaction():
        moves = store.save(catalog, plan, known, read.scope, afresh=afresh)
        ws.settings.remember(SplitSettings, **options)
        remember_totals(catalog, read, plan.totals, chosen)
        stamps = [stamp, catalog.stamp(store.OUTPUT_TABLES)]
        catalog.remember("split", {"stamps": stamps, "settings": chosen, "result": asdict(result)})
    moved = {f"{old} to {new}": count for (old, new), count in sorted(moves.items())}
    changes = _changes(moved, before, settings, afresh) if last else []
    return replace(result, moved=moved, notes=changes + result.notes)


def _held_out(ws: Workspace, wanted: str, samples: Sequence[Sample]) -> set[str]:
    if not wanted:
        return set()
    names = store.source_names(ws.catalog)
    photos = store.source_photos(ws.catalog, [name for name in names if name.casefold() == wanted.strip().casefold()])
    if not any(sample.photo_id in photos for sample in samples):
        raise UserError(
            f"No accepted crop comes from the source '{wanted}', so the test split would be empty. "
            f"The sources here: {listed(names, 12)}. Name one with --test-source, or use --no-test-source."
        )
    return photos


def _refuse_if_useless(plan: Plan, settings: SplitSettings) -> None:
    filled = {split for *_, split in plan.totals.samples}
    if not filled:
        sizes = Counter(sample.species for sample, reason in plan.left_out.items() if reason != LINKED_TO_HELD_OUT)
        raise UserError(
            f"No species has {settings.min_per_species:,} accepted crops; the most is {max(sizes.values()):,}. "
            "Lower --min-per-species, or add photos."
        )
    if settings.test_source and "test" not in filled:
        raise UserError(
            f"No species of '{settings.test_source}' has {settings.min_per_species:,} accepted crops, so the test "
            "split would be empty. Lower --min-per-species, or use --no-test-source."
        )
    if settings.test_source and "train" not in filled:
        raise UserError(
            f"Holding out '{settings.test_source}' leaves nothing to train on. "
            "Ingest photos from another source, or use --no-test-source."
        )


def _withdraw(ws: Workspace) -> None:
    """With no accepted crop there is no dataset, and the last one must not be taken for it. Placements stay."""
    store.save(ws.catalog, Plan(), Known(), None, afresh=False)
    ws.manifest_path(DATASET).unlink(missing_ok=True)
    ws.emit(TAXA)


def _why_no_crops(ws: Workspace) -> str:
    crops = ws.catalog.mapping("SELECT status, count(*) FROM crop_state GROUP BY status")
    reasons = ws.catalog.mapping(
        "SELECT coalesce(reason, status), count(*) FROM record_state GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
    )
    if pending := crops.get("pending"):
        why = (
            f"a person must first look at {counted(pending, 'pending crop')}. Run `pipeline review`, "
            "or `pipeline crop --whole` if the photos are already crops."
        )
    elif ws.catalog.value("SELECT 1 FROM crop_state WHERE decision IN ('reject', 'unidentifiable')"):
        why = "all were rejected in review. Accept some with `pipeline review`, or add photos with `pipeline ingest`."
    elif reasons:
        commonest = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        why = f"no photo is usable ({commonest}). Run `pipeline ingest` to retry, or to add others."
    else:
        why = "the workspace has no photos. Add some with `pipeline ingest`."
    return f"There is no accepted crop to split: {why}"


def _changes(moved: dict[str, int], before: SplitSettings, now: SplitSettings, afresh: bool) -> list[str]:
    """Says what moved and why, and which new option could not move anything."""
    moves = ", ".join(f"{count:,} from {way}" for way, count in moved.items())
    if afresh and moved:
        return [f"Split afresh: {counted(sum(moved.values()), 'sample')} moved. Earlier runs keep their own splits."]
    if afresh:
        return ["Split afresh, with the same outcome. For another draw, use --reshuffle with a new --seed."]
    notes = []
    if moved and before.test_source != now.test_source:
        notes.append(f"Samples moved, because the held-out source changed: {moves}.")
    elif moved:
        notes.append(f"Samples moved, because they are newly linked to photos of another split: {moves}.")
    waiting = {
        "The new seed": before.seed != now.seed,
        "The change to given splits": before.given_splits != now.given_splits,
        "The finer grouping": before.group_by == "observer" != now.group_by,
    }
    notes += [
        f"{change} holds for new photos only. To apply it to all, run `pipeline split --reshuffle`."
        for change, made in waiting.items()
        if made
    ]
    return notes
