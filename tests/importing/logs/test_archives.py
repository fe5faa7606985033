"""Zip, gzip and Parquet, and the limits on what any file may unpack or parse to."""

import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from affreview.errors import LogError
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from affreview.importing.logs.times import AmbiguousDatesError

SAID = ["user: Hi", "assistant: Hello"]
MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
TABLE = b"session,role,text\n1,user,Hi\n1,bot,Hello\n"
UNKNOWN = b"chat,frage,antwort\n2,Hi,Hello\n"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(
        pa.Table.from_pylist(table) if isinstance(table, list) else table, file, **options
    )
    return file.getvalue()


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for line in TABLE.decode().split():
        book.active.append(line.split(","))
    book.save(file)
    return file.getvalue()


LOGS = {
    "table": TABLE,
    "json": json.dumps([{"id": 1, "messages": MESSAGES}]).encode(),
    "text": b"Conversation 1\nUser: Hi\nBot: Hello\n",
    "workbook": workbook(),
    "parquet": parquet([{"id": 1, "messages": MESSAGES}]),
}
PACKINGS = {
    "bare": lambda log: log,
    "gzip": gzip.compress,
    "zip": lambda log: zipped({"logs/": "", "logs/a.log": log, "__MACOSX/logs/._a.log": "\0"}),
    "nested": lambda log: zipped({"a.zip": zipped({"a.gz": gzip.compress(log)})}),
}


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_any_log_in_any_packing(read, log, pack):
    result = read(pack(log))
    assert (result.ids, result.said, result.notices) == (["1"], [SAID], [])


def test_notices_name_the_member(read):
    members = {"a.csv": TABLE + b"1,user,\n", "b.json": "", "c.png": "x", "d.csv": TABLE}
    result = read(zipped(members))
    assert result.said == [SAID, SAID]
    assert [(notice.line, notice.reason, notice.skipped) for notice in result.notices] == [
        (4, "In “a.csv”: The row has no text.", True),
        (None, "In “b.json”: The file is empty. Check that the export finished.", True),
        (None, "Files that are not logs were passed over: “c.png”.", False),
    ]


def test_a_mapping_serves_the_members_that_it_fits(read, tmp_path):
    path = tmp_path / "logs.zip"
    path.write_bytes(zipped({"about.json": '{"v": 1}', "b.csv": UNKNOWN}))
    with pytest.raises(NeedsMappingError, match=r"In “b\.csv”"):
        read(path)
    mapping = Mapping(conversation="chat", user_text="frage", reply_text="antwort")
    assert read(zipped({"a.csv": TABLE, "b.csv": UNKNOWN}), mapping=mapping).ids == ["1", "2"]


def test_a_members_ambiguous_dates_are_asked_about(read):
    with pytest.raises(AmbiguousDatesError, match=r"In “b\.csv”"):
        read(zipped({"a.csv": TABLE, "b.csv": "q,a,date\nHi,Hello,04/03/2025"}))


def test_parquets_types(read):
    when = datetime(2025, 3, 4, 9, tzinfo=UTC)
    columns = {
        "session_id": pa.array([2**53 + 1] * 2),
        "role": pa.array(["user", "bot"]).dictionary_encode(),
        "text": pa.array([b"Hi", b"Hello"]),
        "timestamp": pa.array([when, when], pa.timestamp("ns", "UTC")),
        "score": pa.array([float("nan"), 0.5]),
        "labels": pa.array([[("plan", "pro")]] * 2, pa.map_(pa.string(), pa.string())),
    }
    result = read(parquet(pa.table(columns)))
    assert (result.ids, result.said) == ([str(2**53 + 1)], [SAID])
    assert result.times == [when.isoformat()] * 2
    (chat,) = result.conversations
    assert chat.metadata == {"labels": {"plan": "pro"}}
    assert [message.metadata for message in chat.messages] == [{}, {"score": 0.5}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.csv": TABLE})[:-30], "damaged or cut short"),
        (zipped({"a.csv": TABLE}, zipfile.ZIP_STORED).replace(b"Hello", b"Jello"), "damaged"),
        (gzip.compress(TABLE)[:-12], "damaged or cut short"),
        (LOGS["parquet"][:-9], "damaged or cut short"),
        (zipped({}), "holds no log files"),
        (zipped({"a.png": "x"}), "“a.png”"),
        (zipped({"a.csv": TABLE}, zipfile.ZIP_BZIP2), "unusual way"),
        (zipped({"mimetype": "x", "content.xml": "x"}), "office document"),
        (
            zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"a.csv": TABLE})})})}),
            "nested",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_archive_names_the_cause(read, content, cause):
    with pytest.raises(LogError, match=cause):
        read(content)


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import openpyxl, pyarrow.parquet
from affreview.errors import LogError
from affreview.importing.logs.reader import read_log

pages = int(Path("/proc/self/statm").read_text().split()[5])
resource.setrlimit(resource.RLIMIT_DATA, (pages * resource.getpagesize() + 500_000_000,) * 2)
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        print(path.name, len(list(read_log(path))))
    except LogError as error:
        print(path.name, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc and setrlimit")
def test_what_is_over_a_limit_is_refused_under_a_memory_cap(tmp_path):
    sheet = "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(io.BytesIO(LOGS["workbook"])) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    one_value = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 1_000_000])
    files = {
        "gzip": gzip.compress(b"\n" * 10_000_000) * 500,
        "zip": zipped({"a.csv": b"\n" * 60_000_000}),
        "xlsx": zipped(parts | {sheet: parts[sheet].replace(b"<row", b" " * 20_000_000 + b"<row")}),
        "xlsx-rows": zipped(
            parts | {sheet: parts[sheet].replace(b'row r="3"', b'row r="2000000000"')}
        ),
        "parquet": parquet(
            pa.table({"text": one_value}), store_schema=False, dictionary_pagesize_limit=1 << 30
        ),
        "deep": b"[" * 5_000_000,
        "lists": b'{"a":[[' + b"[]," * 10_000_000 + b"[]]]}",
        "long": b'{"a":"' + b"x" * 40_000_000 + b'"}',
        "wide": b"q,a\n" + b"," * 20_000_000,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path]
    answers = subprocess.run(
        command, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert [answer.split()[0] for answer in answers if "the limit of" in answer] == sorted(files)
