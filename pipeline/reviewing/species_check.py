"""Runs the species check, so that a few new crops in a large dataset need no new fit.

The fit takes the oldest crops, in a round number, and the few after them are judged against it. That number depends
only on how many crops there are, so the cached fit changes no result.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from manifests.atomic import replacing
from pipeline import embeddings
from pipeline.reviewing.likeness import SHRINKAGE, Labels, Likeness, Model, judge, judge_later
from pipeline.reviewing.suspects import find_suspects
from pipeline.workspace import Workspace

ALL_FITTED_UP_TO = 4096  # a fit of so many takes under a second
SIGNIFICANT_BITS = 6  # of the number fitted beyond that, which leaves out at most 1 crop in 32


class Findings(NamedTuple):
    suspects: dict[str, tuple[str, float]]  # the suggested species and the suspicion, by sample_id
    typical: list[str]


def check_species(workspace: Workspace, crops: Sequence[tuple[str, str, str]], pending: int) -> Findings:
    """`crops` are the sample_id, path and species of the accepted ones, oldest first."""
    fitted = number_fitted(len(crops))
    keys, paths, species = zip(*sorted(crops[:fitted]), *crops[fitted:], strict=True)
    # Numbered as they come, so that a new species or a new name leaves the fit as it is.
    names = list(dict.fromkeys(species))
    label_of = {name: label for label, name in enumerate(names)}
    labels = np.array([label_of[name] for name in species], np.intp)
    model, earlier = _fit(workspace, paths[:fitted], labels[:fitted])
    later = judge_later(model, embeddings.embed_crops(workspace, paths[fitted:]), labels[fitted:])
    likeness = Likeness._make(np.concatenate([getattr(earlier, key), getattr(later, key)]) for key in Likeness._fields)
    suspects, typical = find_suspects(likeness, labels, pending)
    return Findings(
        {keys[index]: (names[rival], suspicion) for index, (rival, suspicion) in suspects.items()},
        [keys[index] for index in typical],
    )


def number_fitted(crops: int) -> int:
    step = 1 if crops <= ALL_FITTED_UP_TO else 2 ** (crops.bit_length() - SIGNIFICANT_BITS)
    return crops - crops % step


def _fit(workspace: Workspace, paths: Sequence[str], labels: Labels) -> tuple[Model, Likeness]:
    file = workspace.cache / "species-fit.npz"
    method = f"{embeddings.BACKBONE} {embeddings.SIDE} {SHRINKAGE}"
    stamp = hashlib.sha256("\n".join([method, *paths]).encode() + labels.tobytes()).hexdigest()
    # Each array has a checksum, so a damaged file is as good as none.
    unreadable = OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile
    with suppress(*unreadable), file.open("rb") as opened, np.load(opened) as stored:
        if stored["stamp"] == stamp:
            return Model(*(stored[key] for key in Model._fields)), Likeness(*(stored[key] for key in Likeness._fields))
    model, likeness = judge(embeddings.embed_crops(workspace, paths), labels)
    with replacing(file) as partial, partial.open("wb") as written:
        np.savez(written, stamp=stamp, **model._asdict(), **likeness._asdict())
    return model, likeness
