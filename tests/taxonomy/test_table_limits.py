"""The limits on a table's size, in a process with 1 GB. What is read whole is tried at a part of its limit."""

import json
import zipfile

import pytest

from taxonomy.formats import MAX_BYTES, MAX_JSON_BYTES, MAX_JSON_VALUES, MAX_ROW_CHARACTERS, MAX_UNPACKED_BYTES
from taxonomy.tables import read_table
from tests.faults.test_limits import capped, pytestmark, sparse, text, workbook  # noqa: F401

ROWS = """from taxonomy.tables import *; table = read_table(Path(sys.argv[1]), ['species'])
    print(len(table.sample) and 'read')"""


def wide_characters(path):
    """One of them makes the whole text take four bytes a character."""
    with path.open("w", encoding="utf-8") as file:
        file.write("species,note\nAglais io,\N{BUTTERFLY}\n")
        file.writelines(f"Aglais io,{'a' * 100_000}\n" for _ in range(MAX_BYTES // 12 // 100_000))


def keyed(count):
    """The shape of JSON that takes most memory for each value."""
    return json.dumps({"\N{BUTTERFLY}": "ab"} | {f"k{number:09}": "ab" for number in range(count)}, ensure_ascii=False)


def unpacks_too_large(path):
    workbook("A3")(path)
    with zipfile.ZipFile(path, "a") as book:
        book.writestr("xl/worksheets/sheet2.xml", "")
        book.filelist[-1].file_size = MAX_UNPACKED_BYTES


FILES = {
    "large.csv": (wide_characters, "read"),
    "a long row.csv": (text(lambda: "ab," * MAX_ROW_CHARACTERS), "1,000,000 characters in a row"),
    "a row of many lines.csv": (text(lambda: "a,species\n" + '"a\n",' * MAX_ROW_CHARACTERS), "characters in a row"),
    "many values.json": (lambda path: path.write_text(keyed(MAX_JSON_VALUES // 6), "utf-8"), "read"),
    "too many values.json": (text(lambda: "[" + "1," * MAX_JSON_VALUES + "1]"), "10,000,000 values"),
    "too many lines.jsonl": (text(lambda: "1\n" * (MAX_JSON_VALUES + 1)), "10,000,000 values"),
    "too large.json": (sparse(MAX_JSON_BYTES + 1), "over the limit of 200 MB"),
    "packed tightly.xlsx": (unpacks_too_large, "unpacks to over the limit of 500 MB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_table_is_read_or_refused_within_the_caps(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    said = capped(ROWS, tmp_path / name)
    (tmp_path / name).unlink()
    assert said == "read\n" if expected == "read" else expected in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "windows-1252", "utf-16"])
def test_the_encoding_is_told_by_the_whole_file(tmp_path, encoding):
    rows = f"Aglais io,{'a' * 10_000}\n" * 200
    (tmp_path / "late.csv").write_text(f"species,observer\n{rows}Aglais io,Zoë\n", encoding)
    table = read_table(tmp_path / "late.csv", ["species"])
    assert (table.columns[0], list(table.rows())[-1][1]) == ("species", ["Aglais io", "Zoë"])
