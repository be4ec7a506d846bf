"""Each limit on size is tried in a process whose memory and processor time are capped, and which dies past either."""

import json
import struct
import subprocess
import sys
import zlib
from itertools import islice, product
from string import ascii_lowercase

import openpyxl
import pytest

from pipeline.settings.ingest import IngestSettings
from taxonomy.checklists import MAX_NAMES
from taxonomy.formats import MAX_BYTES, MAX_WORKBOOK_BYTES
from tests.servers.pictures import picture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_DATA")

CAPPED = """
import resource, sys
for limit, most in (resource.RLIMIT_DATA, 1 << 30), (resource.RLIMIT_CPU, 30), (resource.RLIMIT_CORE, 0):
    resource.setrlimit(limit, (most, most))
from pathlib import Path
from taxonomy.errors import UserError
try:
    {}
except UserError as error:
    print(error)
"""
CHECKLIST = "from taxonomy.checklists import *; print(len(read_checklist(Path(sys.argv[1]))), 'names read')"
# Each thread's stack counts as memory, so the work is kept to one core.
INGEST = """import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import pipeline
    print(pipeline.ingest(sys.argv[1], workspace=sys.argv[1] + '-dataset').summary())"""


def capped(code, path):
    done = subprocess.run([sys.executable, "-c", CAPPED.format(code), path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def names(count):
    return [f"Vanessa {''.join(letters)}us" for letters in islice(product(ascii_lowercase, repeat=4), count)]


def text(make):
    return lambda path: path.write_text(make())


def sparse(size, start=b""):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def workbook(stray):
    def write(path):
        book = openpyxl.Workbook()
        book.active["A1"], book.active["A2"], book.active[stray] = "species", "Aglais io", " "
        book.save(path)

    return write


FILES = {
    "most names.txt": (text(lambda: "\n".join(names(MAX_NAMES))), "100000 names read"),
    "a name more.txt": (text(lambda: "\n".join(names(MAX_NAMES + 1))), "more than 100,000 names"),
    "all on one line.txt": (text(lambda: ", ".join(names(5000))), "5000 names read"),
    "a long name.txt": (text(lambda: "Aglais io\nAglais " + "(a " * 40_000), "2 names read"),
    "a long cell.txt": (text(lambda: "a" * 20_000_000), "larger than field limit"),
    "all columns of a sheet.csv": (
        text(lambda: "".join(f"{name}{',' * 16_383}\n" for name in names(200))),
        "200 names",
    ),
    "one wide row.csv": (text(lambda: "," * 200_000 + ",\n".join(names(20_000))), "100,000,000 cells"),
    "a wide header.csv": (text(lambda: "\n".join(["species" + "," * 20_000, *names(20_000)])), "100,000,000 cells"),
    "a key for each row.json": (text(lambda: json.dumps([{name: 1} for name in names(30_000)])), "100,000,000 cells"),
    "empty columns.json": (
        text(lambda: json.dumps({"species": names(30_000)} | dict.fromkeys(names(30_000), ()))),
        "100,000,000 cells",
    ),
    "a space in the last row.xlsx": (workbook("D1048576"), "1 names read"),
    "a space in the last corner.xlsx": (workbook("XFD1048576"), "100,000,000 cells"),
    "too large.csv": (sparse(MAX_BYTES + 1), "over the limit of 1,024 MB"),
    "too large.xlsx": (sparse(MAX_WORKBOOK_BYTES + 1), "over the limit of 100 MB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_checklist_is_read_or_refused_within_the_caps(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    assert expected in capped(CHECKLIST, tmp_path / name)


def test_photos_over_the_limits_are_rejected_unread_and_the_rest_go_on(tmp_path):
    (folder := tmp_path / "photos" / "Aglais io").mkdir(parents=True)
    (folder / "sound.jpg").write_bytes(picture(1))
    sparse(10 * IngestSettings().max_bytes, picture(2))(folder / "heavy.jpg")
    png = picture(3, format="PNG")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    (folder / "vast.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    said = capped(INGEST, tmp_path / "photos")
    assert "1 photo of" in said and "200 MB" in said and "megapixels" in said
