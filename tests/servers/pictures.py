"""Small distinct pictures to serve or to file in folders."""

import io
import random

from PIL import Image


def picture(seed, size=(64, 48), format="JPEG", **options):
    image = Image.frombytes("RGB", (8, 6), random.Random(str(seed)).randbytes(144)).resize(size)
    encoded = io.BytesIO()
    image.save(encoded, format, **options)
    return encoded.getvalue()


def pictures(seed, count):
    return [picture(f"{seed} {number}") for number in range(count)]
