"""Writes a seeded, long-tailed collection of drawn butterfly photos, in a folder per species.

    python -m benchmarks.scale_photos CHECKLIST FOLDER --photos 72000 --seed 0
    python -m benchmarks.scale_photos CHECKLIST FOLDER --photos 72000 --seed 0 --batch 1 --count 100

The second writes 100 further photos of the same collection. The true boxes go beside FOLDER, in FOLDER-boxes-BATCH.csv.
"""

import argparse
import colorsys
import csv
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import NormalDist

import cv2
import numpy as np

from pipeline.drawing import Pattern, draw_butterfly
from taxonomy.checklists import read_checklist
from taxonomy.names import parse_name

SIZES = [(400, 300), (400, 300), (420, 280), (300, 400)]
TAIL = 0.9  # log-normal: of 72,000 photos in 914 species, the commonest has about 1,000 and the rarest 3
FEWEST_PER_SPECIES = 25  # on average; a small collection takes fewer species
COPIES = 0.03
PHOTOS_PER_DRAWING = 100  # drawing an animal costs as much as 20 photos


def generate(checklist, folder, photos, seed, batch=0, count=None):
    """Batch 0 is the collection; a later batch is `count` further photos. Returns the file of their true boxes."""
    names = sorted({name.binomial for entry in read_checklist(checklist) if (name := parse_name(entry.name))})
    random.Random(seed).shuffle(names)
    names = names[: max(2, photos // FEWEST_PER_SPECIES)]
    shares = np.exp([-TAIL * NormalDist().inv_cdf((rank + 0.5) / len(names)) for rank in range(len(names))])
    shares /= shares.sum()
    if batch:
        counts = np.random.default_rng([seed, batch]).multinomial(count, shares)
    else:
        counts = np.diff(np.round(np.cumsum([0, *shares]) * photos)).astype(int)
    boxes = folder.with_name(f"{folder.name}-boxes-{batch}.csv")
    with ProcessPoolExecutor(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        rows = [row for rows in pool.map(partial(_write_species, folder, seed, batch), names, counts) for row in rows]
    with boxes.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file", "x0", "y0", "x1", "y1"), *rows])
    return boxes


def _write_species(folder, seed, batch, species, count):
    pattern = _pattern(random.Random(f"{seed} {species}"))
    chance = random.Random(f"{seed} {species} {batch}")
    rng = np.random.default_rng(chance.getrandbits(64))
    rows, last = [], None
    for number in range(count):
        if number % PHOTOS_PER_DRAWING == 0:
            animal = np.asarray(draw_butterfly(pattern, chance).reduce(2))[..., [2, 1, 0, 3]].copy()
            (folder / species).mkdir(parents=True, exist_ok=True)
        if last and rng.random() < COPIES:
            (photo, box), last = _edited(*last, rng), None
        else:
            photo, box = last = _photo(animal, rng)
        name = f"{species}/{batch}-{number:05}.jpg"
        (folder / name).write_bytes(cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, chance.randint(65, 85)])[1])
        rows.append((name, *np.round(box).astype(int).tolist()))
    return rows


def _pattern(rng):
    def colour(darkest, lightest):
        rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.15, 1), rng.uniform(darkest, lightest))
        return "#" + bytes(round(255 * level) for level in rgb).hex()

    eyes, band, veins = (rng.random() < 0.4 for _ in range(3))
    wing, edge, mark = colour(0.5, 1), colour(0.05, 0.4), colour(0.1, 1)
    return Pattern(wing, edge, mark, rng.randint(6, 28), rng.randint(0, 4), eyes, band, veins)


def _photo(animal, rng):
    width, height = SIZES[rng.integers(len(SIZES))]
    photo = _ground(width, height, rng)
    side = round(min(width, height) * rng.uniform(0.5, 0.85))
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-70, 70), side / len(animal) / 1.15)[:, :2]
    pose = turn @ np.diag([rng.uniform(0.65, 1), 1])  # the wings half closed, or flat
    shift = side / 2 - pose @ np.full(2, len(animal) / 2)
    posed = cv2.warpAffine(animal, np.c_[pose, shift], (side, side))
    mask = cv2.compare(cv2.extractChannel(posed, 3), 128, cv2.CMP_GT)
    lit = cv2.convertScaleAbs(cv2.cvtColor(posed, cv2.COLOR_BGRA2BGR), alpha=rng.uniform(0.75, 1.15))
    x, y = rng.integers(width - side), rng.integers(height - side)
    cv2.copyTo(lit, mask, photo[y : y + side, x : x + side])
    left, top, across, down = cv2.boundingRect(mask)
    return photo, np.array([x + left, y + top, x + left + across, y + top + down], float)


def _ground(width, height, rng):
    """Light and shade at three scales, with stalks and flowers. No part of it is used twice."""
    tint = rng.uniform((30, 90, 50), (100, 160, 140)).astype(np.float32)
    small = (width // 4, height // 4)
    ground = np.zeros((small[1], small[0], 3), np.float32)
    for cells, depth in (4, 0.25), (12, 0.2), (50, 0.1):
        noise = rng.standard_normal((cells, cells, 1), np.float32) + 0.3 * rng.standard_normal((cells, cells, 3), "f")
        ground += cv2.resize(tint * (1 / 3 + depth * noise), small, interpolation=cv2.INTER_CUBIC)
    ground = cv2.resize(ground.clip(0, 255).astype(np.uint8), (width, height))
    starts = rng.uniform(0, (width, height), (30, 2))
    ends = starts + rng.normal(0, 70, starts.shape)
    colours = tint * rng.uniform(0.4, 1.7, (len(starts), 1))
    for start, end, colour in zip(
        starts.astype(int).tolist(), ends.astype(int).tolist(), colours.tolist(), strict=True
    ):
        cv2.line(ground, start, end, colour, 1 + start[0] % 4)
    for centre in starts[: rng.integers(8)].astype(int).tolist():
        cv2.circle(ground, centre, 4 + centre[0] % 8, rng.uniform(120, 255, 3).tolist(), cv2.FILLED)
    return ground


def _edited(photo, box, rng):
    """A smaller, mirrored or cropped copy."""
    height, width = photo.shape[:2]
    edit = rng.integers(3)
    if edit == 0:
        return cv2.resize(photo, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA), box * 0.7
    if edit == 1:
        return cv2.flip(photo, 1), np.array([width - box[2], box[1], width - box[0], box[3]])
    x0, y0, x1, y1 = (0.6 * np.array([0, 0, width, height]) + 0.4 * box).astype(int)
    return photo[y0:y1, x0:x1], box - (x0, y0, x0, y0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checklist", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=72_000, help="the size of the collection")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch", type=int, default=0, help="from 1: further photos of that collection")
    parser.add_argument("--count", type=int, default=100, help="how many further photos")
    print("True boxes:", generate(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
