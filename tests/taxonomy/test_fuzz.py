"""Whatever a file holds, it gives names or a message that names it. For a long run: FUZZ_EXAMPLES=20000."""

import csv
import io
import json
import os
from functools import cache

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from taxonomy.checklists import read_checklist
from taxonomy.errors import UserError
from taxonomy.name_map import read_name_map
from taxonomy.names import parse_name

fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 60)))

NAMES = ["Vanessa cardui", "Pieris rapae", "Polygonia c-album", "Aglais io", "Coccinella septempunctata"]
HEADINGS = ["species", "genus", "name", "epithet", "subspecies", "family", "order", "Scientific Name", "label"]
WORDS = [*" ".join(NAMES).split(), "L.", "Linnaeus", "1758", "(Hübner, 1808)", "ssp.", "f.", "sp", "cf.", "x", "and"]
WORDS += ["7-punctata", "<i>", "var", "Nymphalidae", "male", "de", "et", "NA", "ignore"]
MARKS = [*" _-.,;:()[]&/?*#'\"=+1\t\n\r", "\0", "\x1f", "\x85", "\u2028", "\ufeff", "é", "æ", "İ", "²", "蝶", "♀"]


def joined(*pieces, glue=""):
    return st.lists(st.sampled_from([piece for some in pieces for piece in some]), max_size=9).map(glue.join)


texts = joined(WORDS, MARKS) | joined(WORDS, glue=" ") | joined(NAMES, WORDS, MARKS, glue=" ") | st.text(max_size=20)
cells = st.sampled_from(NAMES + HEADINGS + [""]) | texts
grids = st.lists(st.lists(cells, max_size=4), max_size=5)
trees = st.recursive(
    cells | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from([*HEADINGS, "0", "1", ""]), inner),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def read(suffix, contents):
        (path := folder / f"list{suffix}").write_bytes(contents)
        try:
            read_name_map(path)
        except UserError as error:
            assert str(path) in str(error)
        try:
            names = [entry.name for entry in read_checklist(path)]
        except UserError as error:
            assert str(path) in str(error)
            return None
        assert names and all(name.encode() for name in names)
        return names

    return read


def delimited(rows, separator, quoting=csv.QUOTE_MINIMAL):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    return text.getvalue()


@cache
def sound_file(suffix):
    file = io.BytesIO()
    if suffix == ".parquet":
        pq.write_table(pa.table({"species": NAMES, "count": range(len(NAMES))}), file, compression="none")
    else:
        book = openpyxl.Workbook()
        for name in "species", *NAMES:
            book.active.append([name, 1])
        book.save(file)
    return file.getvalue()


@fuzz
@given(texts | st.text(st.characters()))
@example("X 1AAA AA")
def test_a_name_that_is_read_reads_as_itself(text):
    if name := parse_name(text):
        assert name.canonical.isascii() and parse_name(name.binomial).binomial == name.binomial


@fuzz
@given(grids, st.sampled_from(",;\t|"), st.booleans(), st.sampled_from(["utf-8", "utf-16", "cp1252", "utf-16-be"]))
def test_any_grid(read, rows, separator, quoted, encoding):
    text = delimited(rows, separator) if quoted else "\n".join(map(separator.join, rows))
    read(".csv" if quoted else ".txt", text.encode(encoding, "replace"))


@fuzz
@given(trees, st.lists(trees, max_size=3))
def test_any_json(read, tree, lines):
    read(".json", json.dumps(tree).encode())
    read(".jsonl", "\n".join(map(json.dumps, lines)).encode())


@fuzz
@given(
    st.sampled_from([".xlsx", ".parquet"]), st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), max_size=4)
)
@example(".parquet", [(117, 0)])
def test_a_binary_file_with_changed_bytes(read, suffix, changes):
    contents = bytearray(sound_file(suffix))
    for place, value in changes:
        contents[place % len(contents)] = value
    assert read(suffix, contents) == NAMES or changes


@fuzz
@given(
    st.lists(st.sampled_from(NAMES), min_size=1, unique=True),
    st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_no_remark_beside_the_names_changes_them(read, names, remark, separator, quoting, encoding):
    rows = [("Scientific name", "Remark"), *((name, remark) for name in names)]
    assert read(".csv", delimited(rows, separator, quoting).encode(encoding)) == names
