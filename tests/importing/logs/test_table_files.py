"""CSV and XLSX as people and spreadsheets save them."""

import csv
import io
from datetime import date, datetime, time

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.errors import LogError
from affreview.importing.logs.files import tables
from affreview.importing.logs.pieces import MAX_RECORD

HEADER = ["session", "role", "text"]
ROWS = [HEADER, ["007", "user", "I’m “fine”; café,\n€5"], ["007", "bot", "Hello"]]
SAID = [["user: I’m “fine”; café,\n€5", "assistant: Hello"]]


def as_csv(rows=ROWS, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def as_xlsx(*sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        *(as_csv(delimiter=separator) for separator in ",;\t|"),
        as_csv(quoting=csv.QUOTE_ALL),
        as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
        as_csv().replace("\n", "\r\n"),
        as_csv().replace("\n", "\r"),
        "sep=;\n" + as_csv(delimiter=";"),
    ],
)
def test_dialects(read, text):
    result = read(text)
    assert (result.ids, result.said, result.notices) == (["007"], SAID, [])


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
@pytest.mark.parametrize(
    "rows",
    [
        [["[March] chats"], [], ["Exported", "today"], *ROWS],
        [["", "User", "Bot"], *ROWS],
        [HEADER, [], ROWS[1], ["", "", ""], [" "], ROWS[2], []],
        [["", *row, ""] for row in ROWS],
        [row[::-1] for row in ROWS],
        [*ROWS[:2], HEADER, ROWS[2]],
    ],
)
def test_what_surrounds_the_table_changes_nothing(read, save, rows):
    result = read(save(rows))
    assert (result.conversations, result.notices) == (read(as_csv()).conversations, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("words", ["é", "£5", "I’m “fine” – €5", "Grüße, señor"])
def test_encodings_of_short_files(read, encoding, words):
    result = read(as_csv([HEADER, ["1", "user", words]]).encode(encoding))
    assert result.said == [[f"user: {words}"]]
    assert ("Windows-1252" in result.told) == (encoding == "cp1252")


def test_the_first_accent_and_quote_may_come_late(read):
    plain_rows = f"1,user,{'word ' * 1000}\n" * 1000
    result = read(f'session,role,text\n{plain_rows}1,bot,"well, café"\n')
    assert (result.said[0][-1], result.notices) == ("assistant: well, café", [])


def test_a_damaged_character_is_reported(read):
    result = read("q,a\nHi,Café\nOh,Café".encode()[:-1])
    assert [said[1] for said in result.said] == ["assistant: Café", "assistant: Caf\ufffd"]
    assert [(notice.line, notice.skipped) for notice in result.notices] == [(3, False)]


@pytest.mark.parametrize("bad", ['1,user,"never closed', "1,user,one, two", '1,user,"a"b",c'])
def test_a_malformed_row_costs_only_itself(read, bad):
    result = read(f'session,role,text\n1,user,"Hi\nthere"\n{bad}\n1,bot,Hello\n1,user,"Well, bye"')
    assert result.said == [["user: Hi\nthere", "assistant: Hello", "user: Well, bye"]]
    assert result.skipped == [4]


def test_a_quotation_in_a_file_that_never_quotes(read):
    assert read('q\ta\n"Fine" he said\tI see').said == [
        ['user: "Fine" he said', "assistant: I see"]
    ]


def test_a_short_row_goes_in_with_a_warning(read):
    result = read("session,role,text,plan\n1,user,Hi,pro\n1,bot,Hel")
    assert result.said == [["user: Hi", "assistant: Hel"]]
    assert [(notice.line, notice.skipped) for notice in result.notices] == [(3, False)]


def test_a_long_cell_is_read_and_one_over_the_limit_is_skipped(read):
    long = "x" * 500_000
    result = read(f"q,a\nHi,{long}\nHi,{'x' * MAX_RECORD}\nBye,Bye\n")
    assert result.said == [["user: Hi", f"assistant: {long}"], ["user: Bye", "assistant: Bye"]]
    assert result.skipped == [3]


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")).filter(str.strip)


@given(st.lists(TEXTS, min_size=1), st.sampled_from(",;\t"))
def test_any_text_comes_back_as_written(read, texts, separator):
    table = as_csv([HEADER, *(["1", "user", text] for text in texts)], delimiter=separator)
    assert read(table).said == [[f"user: {text}" for text in texts]]


def test_typed_cells_read_as_their_text(read):
    header = [*HEADER, "date", "time", "seen"]
    rows = [
        [12.0, "user", 42, date(2025, 3, 4), time(9, 30), True, "a remark"],
        [12, "bot", "One_x000D_\nTwo", None, datetime(2025, 3, 4, 9, 31), True],
    ]
    result = read(as_xlsx([header, *rows]))
    assert (result.ids, result.said) == (["12"], [["user: 42", "assistant: One\nTwo"]])
    assert result.times == ["2025-03-04T09:30:00+00:00", "2025-03-04T09:31:00+00:00"]
    assert result.conversations[0].metadata == {"seen": "TRUE"}
    assert result.conversations[0].messages[0].metadata == {"column 7": "a remark"}


def test_every_visible_sheet_with_a_table_is_read(read):
    exchanges = [["Title"], [], ["session", "q", "a"], ["007", "Hi", "Yo"], ["8"]]
    result = read(as_xlsx([["Read me"]], ROWS, exchanges, ROWS, [], hidden=[4]))
    assert result.said == [*SAID, ["user: Hi", "assistant: Yo"]]
    assert [(notice.line, notice.reason) for notice in result.notices] == [
        (None, "The sheet “S1” holds no table, so was not read."),
        (None, "The sheet “S4” is hidden, so was not read."),
        (5, "Sheet “S3”: The row has no text."),
    ]


def test_a_workbook_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_UNPACKED", 1000)
    with pytest.raises(LogError, match="more than the limit"):
        read(as_xlsx(ROWS))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"session,role,text\n", "holds no messages"),
        (b"session;wer;was\n1;Kunde;Hallo\n", "“session”, “wer”, “was”"),
        (as_xlsx([["wer", "was"], ["Kunde", "Hallo"]]), "“wer”, “was”"),
        (as_xlsx(ROWS)[:2000], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Save it as .xlsx"),
        (as_csv().encode("utf-16-le"), "byte-order mark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(read, content, cause):
    with pytest.raises(LogError, match=cause):
        read(content)


def test_a_missing_file(read, tmp_path):
    with pytest.raises(LogError, match="cannot be read"):
        read(tmp_path / "absent.csv")
