"""What happens to a photo on its way around the web, and a folder with such copies planted in it.

python -m benchmarks.dedup_edits OUT PHOTOS... [--seed N]
"""

import argparse
import csv
import io
import math
import random
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from pipeline.images import open_image

Edit = Callable[[Image.Image, random.Random], Image.Image]

WORDS = ("butterfly", "wildlife", "gallery", "meadow", "nature", "photo", "macro", "field", "notes", "summer", "of")
SMALLEST_ORIGINAL = 200


def _words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(WORDS, k=count))


def _shade(rng: random.Random) -> tuple[int, int, int]:
    return rng.randrange(256), rng.randrange(256), rng.randrange(256)


def _window(photo: Image.Image, rng: random.Random, across: float, down: float) -> Image.Image:
    left, top = rng.uniform(0, 1 - across) * photo.width, rng.uniform(0, 1 - down) * photo.height
    return photo.crop((left, top, left + across * photo.width, top + down * photo.height))


def recompressed(photo: Image.Image, rng: random.Random) -> Image.Image:
    saved = io.BytesIO()
    photo.save(saved, "JPEG", quality=rng.randint(15, 35))
    return open_image(saved.getvalue())


def thumbnail(photo: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.contain(photo, (rng.randint(96, 160),) * 2)


def square_thumbnail(photo: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.fit(photo, (rng.randint(100, 160),) * 2)


def stretched(photo: Image.Image, rng: random.Random) -> Image.Image:
    return photo.resize(rng.choice([(256, 256), (320, 180), (300, 400)]))


def mirrored(photo: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.mirror(photo)


def turned(photo: Image.Image, rng: random.Random) -> Image.Image:
    return photo.transpose(rng.choice([turn for turn in Image.Transpose if turn != Image.Transpose.FLIP_LEFT_RIGHT]))


def grey(photo: Image.Image, rng: random.Random) -> Image.Image:
    return photo.convert("L").convert("RGB")


def blurred(photo: Image.Image, rng: random.Random) -> Image.Image:
    return photo.filter(ImageFilter.GaussianBlur(max(photo.size) * rng.uniform(0.003, 0.007)))


def retouched(photo: Image.Image, rng: random.Random) -> Image.Image:
    gamma = rng.uniform(0.7, 1.4)
    photo = photo.point(lambda level: round(255 * (level / 255) ** gamma))
    for enhancer, most in (ImageEnhance.Contrast, 1.35), (ImageEnhance.Color, 1.5), (ImageEnhance.Sharpness, 2.5):
        photo = enhancer(photo).enhance(rng.uniform(0.75, most))
    return photo


def cropped(photo: Image.Image, rng: random.Random) -> Image.Image:
    return _window(photo, rng, rng.uniform(0.7, 0.95), rng.uniform(0.7, 0.95))


def cropped_hard(photo: Image.Image, rng: random.Random) -> Image.Image:
    share = rng.uniform(0.55, 0.7)
    return _window(photo, rng, share, share)


def tilted(photo: Image.Image, rng: random.Random) -> Image.Image:
    """Half are cropped to hide the empty corners, as an editor's 'straighten' does."""
    degrees = rng.uniform(2, 10)
    photo = photo.rotate(
        rng.choice([-1, 1]) * degrees, Image.Resampling.BILINEAR, fillcolor=rng.choice(["#000", "#fff"])
    )
    if rng.random() < 0.5:
        return photo
    angle = math.radians(degrees)
    spare = (1 - 1 / (math.cos(angle) + math.sin(angle) * max(photo.size) / min(photo.size))) / 2
    return photo.crop(
        (spare * photo.width, spare * photo.height, (1 - spare) * photo.width, (1 - spare) * photo.height)
    )


def framed(photo: Image.Image, rng: random.Random) -> Image.Image:
    colour = rng.choice([(255, 255, 255), (0, 0, 0), _shade(rng)])
    if rng.random() < 0.4:
        side = round(max(photo.size) * 1.05)
        return ImageOps.expand(photo, ((side - photo.width) // 2, (side - photo.height) // 2), colour)
    return ImageOps.expand(photo, round(min(photo.size) * rng.uniform(0.03, 0.2)), colour)


def captioned(photo: Image.Image, rng: random.Random) -> Image.Image:
    """A bar of text over the top or the bottom, or added below."""
    bar = round(photo.height * rng.uniform(0.07, 0.18))
    top = rng.choice([0, photo.height - bar, photo.height])
    page = photo.crop((0, 0, photo.width, max(photo.height, top + bar)))
    paper, ink = rng.sample(["black", "white"], 2)
    pen = ImageDraw.Draw(page)
    pen.rectangle((0, top, page.width, top + bar), paper)
    pen.text((bar / 3, top + bar / 2), _words(rng, rng.randint(2, 6)), ink, anchor="lm", font_size=bar * 0.55)
    return page


def watermarked(photo: Image.Image, rng: random.Random) -> Image.Image:
    """Faint text across the middle, or a solid signature in a corner."""
    text = Image.new("L", photo.size)
    pen = ImageDraw.Draw(text)
    if rng.random() < 0.6:
        centre, size = (photo.width / 2, photo.height * rng.uniform(0.35, 0.65)), photo.width * rng.uniform(0.07, 0.13)
        pen.text(centre, _words(rng, 2), rng.randint(70, 140), anchor="mm", font_size=size, stroke_width=1)
        text = text.rotate(rng.choice([0, 0, 25]))
    else:
        corner = photo.width * 0.97, photo.height * 0.96
        pen.text(corner, f"(c) {_words(rng, 2)}", 255, anchor="rs", font_size=photo.height * 0.07)
    return Image.composite(Image.new("RGB", photo.size, "white"), photo, text)


def screenshot(photo: Image.Image, rng: random.Random) -> Image.Image:
    """The photo on a web page, with a toolbar and text around it."""
    width, height = round(photo.width * rng.uniform(1.05, 1.8)), round(photo.height * rng.uniform(1.3, 1.9))
    paper, ink = rng.choice([("white", "#222"), ("#f1f2f4", "#333"), ("#1c1c20", "#ddd")])
    page = Image.new("RGB", (width, height), paper)
    pen, line = ImageDraw.Draw(page), height / rng.uniform(22, 32)
    left, top = rng.randint(0, width - photo.width), rng.randint(round(3 * line), height - photo.height)
    pen.rectangle((0, 0, width, 2 * line), _shade(rng))
    pen.text((line, line), _words(rng, 4), "white", anchor="lm", font_size=line * 0.8)
    for row in range(3, int(height / line)):
        beside = top - 1.5 * line < row * line < top + photo.height + line / 2
        if rng.random() < 0.7:
            start = left + photo.width + line if beside else line
            pen.text((start, row * line), _words(rng, rng.randint(2, 9)), ink, font_size=line * 0.6)
    page.paste(photo, (left, top))
    return page


def _in_turn(*edits: Edit) -> Edit:
    def apply(photo: Image.Image, rng: random.Random) -> Image.Image:
        for edit in edits:
            photo = edit(photo, rng)
        return photo

    return apply


_SINGLE = (
    *(recompressed, thumbnail, square_thumbnail, stretched, mirrored, turned, grey, blurred, retouched),
    *(cropped, cropped_hard, tilted, framed, captioned, watermarked, screenshot),
)
_COMBINED = (
    (mirrored, cropped),
    (turned, cropped),
    (cropped, grey, blurred),
    (cropped, thumbnail),
    (cropped, captioned),
    (mirrored, retouched, framed),
    (cropped, watermarked, recompressed),
    (cropped, screenshot),
)
EDITS: dict[str, Edit] = {
    "+".join(edit.__name__ for edit in edits): _in_turn(*edits) for edits in (*zip(_SINGLE), *_COMBINED)
}


def plant(
    photos: Iterable[Path], out: Path, seed: int, edits: Mapping[str, Edit] = EDITS, every: int = 1
) -> list[tuple[str, str, str]]:
    """Fills `out` with species folders of the photos, and a copy of one in `every`.

    Returns (copy, original, edit) for each, and writes the same to OUT.csv.
    """
    rng = random.Random(seed)
    sources = sorted(photos)
    rng.shuffle(sources)
    names, truth = list(edits), []
    for number, source in enumerate(sources):
        photo = open_image(source)
        original, copy = (f"{source.parent.name}/{rng.randrange(10**12)}.jpg" for _ in range(2))
        (out / original).parent.mkdir(parents=True, exist_ok=True)
        (out / original).write_bytes(source.read_bytes())
        if number % every == 0 and min(photo.size) >= SMALLEST_ORIGINAL:
            name = names[len(truth) % len(names)]
            edits[name](photo, rng).save(out / copy, quality=rng.randint(50, 90))
            truth.append((copy, original, name))
    with out.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("copy", "original", "edit"), *truth])
    return truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("photos", type=Path, nargs="+", help="folders that hold one folder per species")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="copy one photo in this many")
    args = parser.parse_args()
    plant((path for folder in args.photos for path in folder.glob("*/*.jpg")), args.out, args.seed, every=args.every)
