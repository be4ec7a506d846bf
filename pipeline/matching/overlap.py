"""Which photos of someone else's folder are also in the workspace. Stores nothing."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.console import progress
from pipeline.images import UnreadableImage, decode
from pipeline.matching.comparison import Match, Photo
from pipeline.matching.fingerprints import Fingerprint, decode_side, fingerprint
from pipeline.matching.linking import stored_photo
from pipeline.matching.matcher import Matcher
from pipeline.matching.views import VIEW
from pipeline.matching.wide_search import effort_for
from pipeline.threads import ahead
from pipeline.workspace import Workspace

OUTSIDE = "~"  # starts the key of a photo in the folder, so that it sorts after every photo_id
FILES_PER_ROUND = 20_000  # bounds the memory


class Found(NamedTuple):
    pairs: dict[Path, dict[str, str]]  # for a file, each photo_id that it matches, and how: exact, copy or burst
    unreadable: dict[Path, str]


def find_overlap(ws: Workspace, files: list[Path]) -> Found:
    ours = ws.catalog.execute(
        """SELECT photo_id, codes, 0 FROM fingerprints
           WHERE look != 'blank' AND photo_id IN (SELECT photo_id FROM records JOIN verdicts USING (record_id))
           ORDER BY 1"""
    ).fetchall()
    known = {row[0] for row in ours}
    found = Found(defaultdict(dict), {})
    with progress("Comparing", len(files)) as advance, threadpool_limits(1, "blas"):
        for start in range(0, len(files), FILES_PER_ROUND):
            theirs: dict[str, tuple[Path, Fingerprint]] = {}
            some = files[start : start + FILES_PER_ROUND]
            for number, (path, read) in enumerate(zip(some, ahead(_read, some), strict=True)):
                advance(1)
                if isinstance(read, str):
                    found.unreadable[path] = read
                    continue
                if read[0] in known:
                    found.pairs[path][read[0]] = "exact"
                if read[1].look != "blank":
                    theirs[f"{OUTSIDE}{number:06}"] = path, read[1]
            for match in _matches(ws, ours, theirs) if ours and theirs else ():
                kinds = found.pairs[theirs[match.b][0]]
                if match.kind and kinds.get(match.a, "burst") == "burst":
                    kinds[match.a] = match.kind
    return Found({path: kinds for path, kinds in found.pairs.items() if kinds}, found.unreadable)


def _read(path: Path) -> tuple[str, Fingerprint] | str:
    """The file's would-be photo_id and its fingerprint, or why it has none."""
    try:
        image = decode(path, decode_side).image
    except UnreadableImage as error:
        return str(error)
    return sha256(path.read_bytes()).hexdigest(), fingerprint(image)


def _matches(
    ws: Workspace, ours: list[tuple[str, bytes, bool]], theirs: dict[str, tuple[Path, Fingerprint]]
) -> Iterator[Match]:
    def fetch(key: str) -> Photo:
        if key not in theirs:
            return stored_photo(ws, key)
        path, one = theirs[key]
        return Photo(key, str(path), np.frombuffer(one.views, VIEW))

    settled = set()

    def wanted(a: str, b: str) -> bool:
        return a not in theirs and b in theirs and (a, b) not in settled

    # Another set's labels need not be ours, so the wide search takes in the whole workspace.
    matcher = Matcher([*ours, *((key, one.codes, True) for key, (_, one) in theirs.items())], fetch)
    for match in matcher.wide(wanted, effort_for(min(len(ours), len(theirs)))):
        if match.kind == "copy":
            settled.add((match.a, match.b))
        yield match
    yield from matcher.compact(wanted)
