import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taxonomy import formats
from taxonomy.errors import UserError
from taxonomy.tables import read_table

HEADINGS = ("file", "credit", "specimen")
ROWS = [["a.jpg", "Müller, Zoë", "1041"], ["b.jpg", "", "1042"]]


def cells(path):
    return [row for _, row in read_table(path, HEADINGS).rows()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_separators_encodings_titles_and_empty_rows(tmp_path, encoding, separator, newline):
    lines = ["Drawer 4, scanned; 2026", "", "File~ Credit ~Specimen", "~~", 'a.jpg~"Müller, Zoë"~1041~', "b.jpg~~1042"]
    path = tmp_path / "metadata.csv"
    path.write_bytes(newline.join(lines).replace("~", separator).encode(encoding))
    assert list(read_table(path, HEADINGS).rows()) == [(5, ROWS[0]), (6, ROWS[1])]


def test_a_workbook_with_a_cover_sheet_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this collection"])
    sheet = book.create_sheet()
    for row in [["Drawer 4"], [], [None, *HEADINGS, "date"], [None, "a.jpg", None, 1041, datetime(2020, 5, 1)]]:
        sheet.append(row)
    book.save(tmp_path / "metadata.xlsx")
    assert cells(tmp_path / "metadata.xlsx") == [["", "a.jpg", "", "1041", "2020-05-01"]]


def test_a_cell_merged_over_two_rows_holds_for_both(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADINGS, ["upper.jpg", "Ann", 7], ["under.jpg", "Bo"]]:
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "metadata.xlsx")
    assert [row[2] for row in cells(tmp_path / "metadata.xlsx")] == ["7", "7"]


def test_parquet_and_json_give_the_same_text(tmp_path):
    columns = {"file": ["a.jpg", "b.jpg"], "credit": ["Müller, Zoë", None], "specimen": [1041.0, 1042.0]}
    records = pa.table(columns).to_pylist()
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    (tmp_path / "columns.json").write_text(json.dumps(columns))
    (tmp_path / "records.json").write_text(json.dumps({"title": "Drawer 4", "photos": records}))
    (tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert [cells(path) for path in tmp_path.iterdir()] == [ROWS] * 4


def test_headings_are_found_whatever_their_case_and_punctuation(tmp_path):
    (tmp_path / "t.csv").write_text("id,dwc:scientificName,Image_URL\n1,2,3\n")
    table = read_table(tmp_path / "t.csv")
    assert (table.find("Scientific name"), table.find("link", "image url"), table.find("sex")) == (1, 2, None)


def test_a_cell_of_several_lines_stays_one_cell(tmp_path):
    (tmp_path / "t.csv").write_text('file,credit,specimen\na.jpg,"Ann\nBern, CH",1\nb.jpg,Bo,2\n')
    assert cells(tmp_path / "t.csv") == [["a.jpg", "Ann\nBern, CH", "1"], ["b.jpg", "Bo", "2"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"file,credit,specimen\na.jpg,Smith, Ann,1041\n", "line 2, has more cells"),
        ("t.csv", b'file,credit,specimen\na.jpg,"Ann,1\nb.jpg,Bo,2\n', "line 2, cannot be read"),
        ("t.csv", b'file,credit,specimen\na.jpg,"Ann,1\n\nb.jpg,"Bo",2\n', "line 2, cannot be read"),
        ("t.csv", b"PK\x03\x04\x00\x00", "is not text"),
        ("t.xlsx", b"file,credit", "cannot be read as a workbook"),
        ("t.parquet", b"file,credit", "cannot be read as Parquet"),
        ("t.json", b"{'a': 1}", "not valid JSON"),
        ("t.json", b'["\\ud800"]', "not valid JSON"),
        ("t.json", b"[" * 5000, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_broken_file_gets_a_message_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        cells(tmp_path / name)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(formats.MAX_BYTES + 1)
    with pytest.raises(UserError, match="over the limit"):
        cells(tmp_path / "t.csv")
