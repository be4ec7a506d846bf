"""Draws butterflies on drawn meadows, for the demo and the tests. Each species has one wing pattern."""

import math
import random
from dataclasses import dataclass

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

SIZE = (400, 320)
CANVAS = 480  # the animal is drawn this large and shrunk, which smooths its edges

Point = tuple[float, float]


@dataclass(frozen=True)
class Pattern:
    wing: str
    edge: str
    mark: str
    edge_width: int
    spots: int = 0
    eyes: bool = False
    band: bool = False
    veins: bool = False


PATTERNS = {
    "Danaus plexippus": Pattern("#e8791a", "#16110d", "#fdf8ee", 26, veins=True),
    "Vanessa atalanta": Pattern("#221a17", "#120e0c", "#e2391d", 12, band=True),
    "Pieris rapae": Pattern("#f5f2e2", "#8d8b80", "#2b2a28", 7, spots=2),
    "Aglais io": Pattern("#96241a", "#3d2c22", "#4f7fd6", 16, eyes=True),
    "Polyommatus icarus": Pattern("#6f8fea", "#222a52", "#dfe6ff", 8, veins=True),
    "Papilio machaon": Pattern("#f1dc6b", "#191713", "#191713", 24, spots=4, veins=True),
}
# Outlines of the right-hand wings, as fractions of the canvas from the thorax.
FOREWING = [(0.01, -0.04), (0.12, -0.2), (0.34, -0.33), (0.5, -0.33), (0.43, -0.15), (0.38, 0.02), (0.01, 0.02)]
HINDWING = [(0.01, 0.0), (0.34, -0.01), (0.38, 0.14), (0.27, 0.3), (0.12, 0.33), (0.03, 0.16)]


def draw_photo(species: str, seed: int, size: tuple[int, int] = SIZE) -> tuple[Image.Image, tuple[int, int, int, int]]:
    """One of PATTERNS' species in a random pose, and its box (x0, y0, x1, y1)."""
    rng = random.Random(f"{species} {seed}")
    photo = draw_meadow(rng.getrandbits(32), size)
    side = min(size) * rng.uniform(0.5, 0.8)
    animal = draw_butterfly(PATTERNS[species], rng)
    animal = animal.resize((round(side * rng.uniform(0.85, 1.1)), round(side)), Image.Resampling.LANCZOS)
    animal = animal.rotate(rng.uniform(-50, 50), Image.Resampling.BICUBIC, expand=True)
    animal = animal.crop(animal.getbbox())
    animal.thumbnail(size)
    x, y = rng.randint(0, size[0] - animal.width), rng.randint(0, size[1] - animal.height)
    photo.paste(animal, (x, y), animal)
    return photo, (x, y, x + animal.width, y + animal.height)


def draw_meadow(seed: int, size: tuple[int, int] = SIZE) -> Image.Image:
    """Grass and flowers, with no animal."""
    rng = random.Random(seed)
    width, height = size

    def green() -> tuple[int, int, int]:
        light = rng.uniform(0.5, 1.3)
        return round(rng.randint(55, 125) * light), round(rng.randint(115, 165) * light), rng.randint(25, 85)

    def anywhere() -> Point:
        return rng.uniform(0, width), rng.uniform(0, height)

    meadow = Image.new("RGB", size, green())
    draw = ImageDraw.Draw(meadow)
    for _ in range(40):
        draw.circle(anywhere(), rng.uniform(0.05, 0.25) * height, green())
    meadow = meadow.filter(ImageFilter.GaussianBlur(height / 30))
    draw = ImageDraw.Draw(meadow)
    for _ in range(60):
        x, y = anywhere()
        draw.line([(x, y), (x + rng.uniform(-0.2, 0.2) * width, y + height / 2)], green(), rng.randint(1, 4))
    for _ in range(rng.randint(3, 9)):
        (x, y), radius = anywhere(), rng.uniform(0.01, 0.025) * height
        colour = rng.choice(["#f4f0ff", "#f2d43c", "#c77ad8", "#ee8fb0"])
        for petal in range(6):
            draw.circle(
                (x + 1.5 * radius * math.cos(petal * 1.05), y + 1.5 * radius * math.sin(petal * 1.05)), radius, colour
            )
        draw.circle((x, y), radius * 0.8, "#c98f1b")
    return meadow.filter(ImageFilter.GaussianBlur(0.8))


def draw_butterfly(pattern: Pattern, rng: random.Random) -> Image.Image:
    """The animal alone, head up, on a transparent square."""
    right = Image.alpha_composite(_wing(HINDWING, pattern, rng), _wing(FOREWING, pattern, rng))
    ImageDraw.Draw(right).line([_at(0.005, -0.1), _at(0.04, -0.22), _at(0.1, -0.3)], "#1b1511", 4, "curve")
    animal = Image.alpha_composite(right, ImageOps.mirror(right))
    draw = ImageDraw.Draw(animal)
    draw.ellipse([_at(-0.022, -0.02), _at(0.022, 0.22)], "#33271e")
    draw.ellipse([_at(-0.032, -0.09), _at(0.032, 0.06)], "#2a2019")
    draw.circle(_at(0, -0.1), 0.024 * CANVAS, "#1b1511")
    return animal


def _wing(shape: list[Point], pattern: Pattern, rng: random.Random) -> Image.Image:
    outline = _rounded([_at(x * rng.uniform(0.94, 1.03), y * rng.uniform(0.92, 1.08)) for x, y in shape])
    root = _at(0, 0)

    def towards(along: float, reach: float) -> Point:
        """A point `reach` of the way from the thorax to a place `along` the outline."""
        x, y = outline[int(along * len(outline))]
        return root[0] + (x - root[0]) * reach, root[1] + (y - root[1]) * reach

    wing = Image.new("RGB", (CANVAS, CANVAS), pattern.wing)
    draw = ImageDraw.Draw(wing)
    if pattern.veins:
        for vein in range(7):
            draw.line([root, towards(0.18 + 0.075 * vein, 1)], pattern.edge, 1 + pattern.edge_width // 7)
    if pattern.band:
        draw.line([towards(0.15 + 0.05 * step, 0.68) for step in range(11)], pattern.mark, 24, "curve")
    for spot in range(pattern.spots):
        draw.circle(towards(0.3 + 0.11 * spot, rng.uniform(0.55, 0.68)), rng.uniform(8, 12), pattern.mark)
    if pattern.eyes:
        for radius, colour in (31, "#ecd9a0"), (23, "#17120f"), (13, pattern.mark):
            draw.circle(towards(0.36, 0.7), radius, colour)
    draw.line([*outline, outline[0]], pattern.edge, pattern.edge_width * 2 // 3 + 3, "curve")
    draw.line([towards(0.25 + 0.02 * step, 1) for step in range(22)], pattern.edge, 2 * pattern.edge_width, "curve")
    if pattern.edge_width > 10:
        for dot in range(9):
            draw.circle(towards(0.26 + 0.048 * dot, 0.94), 3.5, "#f7f1e1")
    shade = Image.radial_gradient("L").resize(wing.size).point(lambda level: min(255, 150 + level))
    wing = ImageChops.multiply(wing, shade.convert("RGB"))
    mask = Image.new("L", wing.size)
    ImageDraw.Draw(mask).polygon(outline, 255)
    wing.putalpha(mask)
    return wing


def _at(x: float, y: float) -> Point:
    return (0.5 + x) * CANVAS, (0.5 + y) * CANVAS


def _rounded(corners: list[Point]) -> list[Point]:
    """Chaikin's corner cutting."""
    for _ in range(3):
        edges = zip(corners, corners[1:] + corners[:1], strict=True)
        corners = [(a + (c - a) * t, b + (d - b) * t) for (a, b), (c, d) in edges for t in (0.25, 0.75)]
    return corners
