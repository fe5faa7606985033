from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.reader import read_log
from affreview.importing.logs.times import AmbiguousDatesError, parse_time

MOMENT = datetime(2025, 3, 4, 9, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [
        *("2025-03-04T09:00:00Z", "2025-03-04 09:00", " 2025-03-04T14:30:00+0530 "),
        *("2025/03/04 09:00", "09:00 2025/3/4", "20250304090000", "2025-03-04 09:00:00 UTC"),
        *("04/03/2025 09:00", "4.3.25 9:00", "4 Mar 2025 9am", "March 4, 2025 at 4:00 AM EST"),
        "Tue Mar 04 2025 10:00:00 GMT+0100 (Central European Standard Time)",
        *(1741078800, 1741078800.0, "1741078800000", 1741078800 * 10**6, 1741078800 * 10**9),
        *(45720.375, "45720,375"),
    ],
)
def test_spellings(written):
    time = parse_time(written, "dmy")
    assert (time, time.tzinfo) == (MOMENT, UTC)


@pytest.mark.parametrize(
    "written", ["09:00", "4 March", "soon", "2025-03-04 09:00 IST", "31/02/2025", 0, 12.5, True, {}]
)
def test_what_is_not_a_full_date_is_not_guessed(written):
    assert parse_time(written, None) is None


@given(st.datetimes(datetime(1990, 1, 1), datetime(2099, 1, 1)), st.sampled_from(["dmy", "mdy"]))
def test_any_date_comes_back(moment, order):
    moment = moment.replace(microsecond=0, tzinfo=UTC)
    pattern = "%d/%m/%Y %H:%M:%S" if order == "dmy" else "%m/%d/%Y %I:%M:%S %p"
    assert parse_time(moment.strftime(pattern), order) == moment
    assert parse_time(int(moment.timestamp()) * 1000, order) == moment


@given(st.text("0123456789/.-: TZ+eEMarp") | st.floats() | st.integers())
def test_anything_gives_a_utc_time_or_none(written):
    time = parse_time(written, "dmy")
    assert time is None or time.tzinfo is UTC


def table(*dates):
    return "q,a,date\n" + "".join(f"Hi,,{date}\n" for date in dates)


def days(result):
    return [time and time[:10] for time in result.times]


def test_one_clear_date_settles_the_whole_file(read):
    assert days(read(table("04/03/2025", "25/03/2025"))) == ["2025-03-04", "2025-03-25"]
    assert days(read(table("04/03/2025", "03/25/2025"))) == ["2025-04-03", "2025-03-25"]
    assert days(read(table("03/03/2025"))) == ["2025-03-03"]


@pytest.mark.parametrize(
    "dates",
    [["2025-01-01", "04/03/2025"], ["25/03/2025", "04/03/2025", "03/25/2025"]],
)
def test_ambiguous_dates_stop_the_import_before_it_yields(tmp_path, dates):
    path = tmp_path / "log.csv"
    path.write_text(table(*dates))
    with pytest.raises(AmbiguousDatesError, match=r"“04/03/2025” on line 3.*--date-order dmy\|mdy"):
        next(read_log(path))


def test_ambiguous_dates_in_json(read):
    record = {"messages": [{"role": "user", "content": "Hi", "timestamp": "4.3.2025 09:00"}]}
    with pytest.raises(AmbiguousDatesError):
        read(record)
    assert days(read(record, mapping=Mapping(date_order="dmy"))) == ["2025-03-04"]
    assert days(read(record, mapping=Mapping(date_order="mdy"))) == ["2025-04-03"]


def test_the_files_own_evidence_outranks_the_option(read):
    result = read(table("04/03/2025", "25/03/2025"), mapping=Mapping(date_order="mdy"))
    assert days(result) == ["2025-03-04", "2025-03-25"]
    assert "dmy order" in result.told


def test_an_unreadable_time_is_kept_and_reported_once(read):
    result = read(table("2025-03-04", "yesterday", "#####"))
    assert days(result) == ["2025-03-04", None, None]
    assert result.conversations[1].metadata == {"date": "yesterday"}
    assert [(notice.line, notice.skipped) for notice in result.notices] == [(3, False)]


def test_a_reply_may_have_a_time_of_its_own(read):
    result = read("q,a,timestamp,response_timestamp\nHi,Yo,1741078800,1741078805000")
    assert result.times == ["2025-03-04T09:00:00+00:00", "2025-03-04T09:00:05+00:00"]


def test_seconds_and_milliseconds_in_one_column(read):
    result = read(table(1750000000, 1750000001000))
    assert result.times == ["2025-06-15T15:06:40+00:00", "2025-06-15T15:06:41+00:00"]
