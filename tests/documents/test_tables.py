import csv
import io
import json
import re
import zipfile
from datetime import UTC, datetime

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from affreview.documents import workbook
from affreview.documents.tables import TABLE_SUFFIXES, write_jsonl, write_table
from affreview.errors import ExportError

NOON = datetime(2026, 3, 1, 12, 0, 5, tzinfo=UTC)
SCHEMA = pa.schema(
    [
        ("text", pa.string()),
        ("turn", pa.int64()),
        ("score", pa.float64()),
        ("seen", pa.bool_()),
        ("time", pa.timestamp("us", "Asia/Tokyo")),
        ("flags", pa.list_(pa.string())),
        ("reasons", pa.list_(pa.struct([("text", pa.string()), ("at", pa.timestamp("us"))]))),
        ("emotions", pa.map_(pa.string(), pa.float64())),
        pa.field("metadata", pa.string(), metadata={b"json": b"1"}),
    ]
)
ROW = {
    "text": 'Déçu, "très"\n悲しい 😢',
    "turn": -3,
    "score": 0.1,
    "seen": True,
    "time": NOON,
    "flags": ["mixed"],
    "reasons": [{"text": "why", "at": NOON}],
    "emotions": {"grief": 0.75},
    "metadata": '{"plan": {"tier": 2}}',
}
AS_JSON = ROW | {
    "time": "2026-03-01T12:00:05+00:00",
    "reasons": [{"text": "why", "at": "2026-03-01T12:00:05+00:00"}],
    "metadata": {"plan": {"tier": 2}},
}
NESTED = ["flags", "reasons", "emotions", "metadata"]
FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\n=1", "＝1"]


def table(*rows):
    return pa.Table.from_pylist(list(rows), SCHEMA).to_reader(max_chunksize=1)


def texts(*values):
    return pa.table({"text": pa.array(values, pa.string())}).to_reader()


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def jsonl_rows(rows):
    stream = io.BytesIO()
    write_jsonl(rows, stream)
    return [json.loads(line) for line in stream.getvalue().decode().splitlines()]


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def as_excel_shows(stored):
    return re.sub("_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), stored)


def test_jsonl_nests_values_and_keeps_nulls(tmp_path):
    assert write_table(table(ROW, {}), tmp_path / "t.JSONL") == 2
    lines = (tmp_path / "t.JSONL").read_bytes().splitlines()
    assert [json.loads(line) for line in lines] == [AS_JSON, dict.fromkeys(ROW)]


@given(st.lists(st.text()))
@example(["a\u2028b\x85c", *FORMULAS])
def test_jsonl_is_exact_with_a_row_on_each_line(values):
    assert [row["text"] for row in jsonl_rows(texts(*values))] == values


def test_jsonl_is_valid_json_whatever_the_source_held():
    odd = {"score": float("nan"), "metadata": '{"a": NaN, "b": 1e999, "c": "\\ud83d"}'}
    [row] = jsonl_rows(table(odd))
    assert row["score"] is None
    assert row["metadata"] == {"a": None, "b": None, "c": "\ud83d"}


def test_rows_straight_from_duckdb_are_written():
    query = "SELECT sum(2) AS total, 0.5 AS share, MAP {'joy': 0.25} AS emotions"
    with duckdb.connect() as database:
        rows = jsonl_rows(database.sql(query).to_arrow_reader())
    assert rows == [{"total": 2, "share": 0.5, "emotions": {"joy": 0.25}}]


def test_a_batch_larger_than_a_slice_loses_no_row():
    values = [str(number) for number in range(5000)]
    assert [row["text"] for row in jsonl_rows(texts(*values))] == values


def test_parquet_is_exact(tmp_path):
    rows = ROW, {}, ROW | {"text": "=1+1"}
    assert write_table(table(*rows), tmp_path / "t.parquet") == 3
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == table(*rows).read_all().to_pylist()


def test_csv_opens_in_excel_with_nested_values_as_json(tmp_path):
    path = tmp_path / "t.csv"
    assert write_table(table(ROW, {}), path) == 2
    assert path.read_bytes().startswith(b'\xef\xbb\xbf"text","turn"')
    full, empty = csv_rows(path)
    assert list(full.values())[:5] == [ROW["text"], "-3", "0.1", "True", AS_JSON["time"]]
    assert [json.loads(full[name]) for name in NESTED] == [AS_JSON[name] for name in NESTED]
    assert set(empty.values()) == {""}


def test_csv_defuses_formulas_and_nothing_else(tmp_path):
    plain = ["1+1=2", "a - b", "me@example.org", "'quoted'", "a\x00b"]
    write_table(texts(*FORMULAS, *plain), tmp_path / "t.csv")
    cells = [row["text"] for row in csv_rows(tmp_path / "t.csv")]
    assert cells == [f"'{formula}" for formula in FORMULAS] + plain


def test_xlsx_has_typed_cells(tmp_path):
    beyond_excel = {"turn": 2**62 + 1, "time": datetime(1800, 1, 1, tzinfo=UTC)}
    assert write_table(table(ROW, beyond_excel), tmp_path / "t.xlsx") == 2
    header, full, beyond = sheets(tmp_path / "t.xlsx")["Rows"]
    assert list(header) == SCHEMA.names
    assert full[:5] == (ROW["text"], -3, 0.1, True, NOON.replace(tzinfo=None))
    assert [json.loads(cell) for cell in full[5:]] == [AS_JSON[name] for name in NESTED]
    assert beyond[:5] == (None, str(2**62 + 1), None, None, "1800-01-01T00:00:00+00:00")


def test_xlsx_text_is_exact_and_never_a_formula_link_or_xml(tmp_path):
    values = [
        *FORMULAS,
        *["{=1+1}", "https://example.org", "mailto:a@example.org", "007", "#N/A", " padded "],
        *["bell\x07 nul\x00 \r\n \uffff", "_x0041_", "<r><t>rich</t></r>", "<r></r>"],
        "<r></r></is></c><c><f>1+1</f></c><c><is><r>\x07 _x0041_</r>",
    ]
    path = tmp_path / "t.xlsx"
    write_table(texts(*values), path)
    assert [as_excel_shows(text) for (text,) in sheets(path)["Rows"][1:]] == values
    with zipfile.ZipFile(path) as archive:
        assert not re.search(b"<f[ >]|<hyperlink", archive.read("xl/worksheets/sheet1.xml"))


def test_xlsx_keeps_all_of_a_text_too_long_for_a_cell(tmp_path):
    fits, long, wide = "a" * 32_767, "b" * 32_767 + "end", "😢" * 20_000
    write_table(texts(fits, long, wide), tmp_path / "t.xlsx")
    book = sheets(tmp_path / "t.xlsx")
    assert book["Rows"][1] == (fits,)
    for number, text in [(1, long), (2, wide)]:
        (cell,) = book["Rows"][number + 1]
        assert cell.startswith(text[:1000])
        assert cell.endswith(f"number {number} on the Long text sheet]")
        assert len(cell.encode("utf-16-le")) // 2 <= 32_767
        assert "".join(part for n, _, part in book["Long text"] if n == number) == text


def test_xlsx_goes_on_to_another_sheet_at_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    assert write_table(texts(*"abcd"), tmp_path / "t.xlsx") == 4
    assert sheets(tmp_path / "t.xlsx") == {
        "Rows": [("text",), ("a",), ("b",)],
        "Rows 2": [("text",), ("c",), ("d",)],
    }


def test_an_empty_table_keeps_its_header(tmp_path):
    assert [write_table(texts(), tmp_path / f"t{s}") for s in TABLE_SUFFIXES] == [0] * 4
    assert (tmp_path / "t.csv").read_text("utf-8-sig") == '"text"\n'
    assert (tmp_path / "t.jsonl").read_bytes() == b""
    assert pq.read_schema(tmp_path / "t.parquet").names == ["text"]
    assert sheets(tmp_path / "t.xlsx") == {"Rows": [("text",)]}


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_a_source_that_fails_midway_leaves_only_the_old_file(tmp_path, suffix):
    def batches():
        yield from table(ROW)
        raise LookupError

    path = tmp_path / f"t{suffix}"
    path.write_text("old")
    with pytest.raises(LookupError):
        write_table(pa.RecordBatchReader.from_batches(SCHEMA, batches()), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(ExportError, match=r"\.csv, \.jsonl, \.parquet or \.xlsx"):
        write_table(table(), tmp_path / "t.xls")
    assert not list(tmp_path.iterdir())
