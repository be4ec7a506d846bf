"""What a model's frozen layers make of each crop, kept under cache/ for every run with the same layers."""

import hashlib
import math
import os
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from manifests.atomic import replacing
from pipeline.console import progress
from pipeline.threads import ahead
from pipeline.training.classifier import Classifier
from pipeline.training.pruning import FEATURES
from pipeline.training.speed import precision
from pipeline.training.store import fits_on_disk
from pipeline.training.team import Team


class FeatureCache:
    def __init__(self, cache: Path, classifier: Classifier, pixels: Callable[[str], Tensor], team: Team) -> None:
        self._trunk, self._pixels, self._team = classifier.trunk, pixels, team
        self._precision = precision(self._trunk, team.device)
        self.batch_size = 8 if team.device.type == "cpu" else 64  # a small batch stays in the processor's cache
        side = classifier.preprocessing.side
        self._shape = self.compute(torch.zeros(1, side, side, 3)).shape[1:]
        self._bytes = math.prod(self._shape) * torch.bfloat16.itemsize
        key = hashlib.sha256(f"{classifier.preprocessing} {team.device.type} {self._precision._enabled}".encode())
        for name, weights in self._trunk.state_dict().items():
            key.update(name.encode() + weights.cpu().numpy().tobytes())
        self._folder = cache / FEATURES / key.hexdigest()[:16]
        self.missing: set[str] = set()

    def survey(self, paths: Iterable[str]) -> bool:
        """Finds the crops that are `missing`, and says whether there is room for them."""
        self.missing = {path for path in paths if not self._renew(self.file(path))}
        return fits_on_disk(len(self.missing) * self._bytes, self._folder)

    def fill(self, paths: Iterable[str]) -> None:
        missing = [path for path in dict.fromkeys(paths) if path in self.missing]
        crops = zip(missing, ahead(self._pixels, missing, depth=2 * self.batch_size), strict=True)
        with progress("Describing crops", len(missing)) as advance:
            while batch := dict(islice(crops, self.batch_size)):
                pixels = list(batch.values())
                # Every batch is full, since the last bits of an answer can depend on the batch's size.
                features = self.compute(torch.stack(pixels + pixels[:1] * (self.batch_size - len(pixels))))
                for path, sample in zip(batch, features, strict=False):
                    with replacing(Path(self.file(path))) as partial:
                        partial.write_bytes(sample.view(torch.uint8).numpy().tobytes())
                self.missing.difference_update(batch)
                advance(len(batch))

    def read(self, path: str) -> Tensor:
        return torch.from_numpy(np.fromfile(self.file(path), np.int16)).view(torch.bfloat16).view(self._shape)

    @torch.no_grad()
    def compute(self, pixels: Tensor) -> Tensor:
        with self._precision:
            features: Tensor = self._trunk(pixels.to(self._team.device))
        return features.bfloat16().contiguous().cpu()

    def file(self, path: str) -> str:
        name = Path(path).stem  # the hash of the crop's bytes
        return os.sep.join([str(self._folder), name[:2], name])  # noqa: PTH118 (a million Paths are slow and large)

    def _renew(self, file: str) -> bool:
        """Marks it as used now, which pruning goes by. False unless it is there, and whole."""
        try:
            os.utime(file)
        except OSError:
            return False
        return Path(file).stat().st_size == self._bytes
