from pathlib import Path

import pytest

from affreview.app import diagnostics

SAID = "I feel hopeless"


@pytest.fixture
def error():
    try:
        try:
            Path(SAID).read_text()
        except OSError as cause:
            cause.add_note(SAID)
            raise ExceptionGroup(SAID, [ValueError(SAID)]) from cause
    except ExceptionGroup as raised:
        return raised


def test_a_report_says_where_and_never_on_what(error, private_home):
    said = diagnostics.describe(error)
    [path] = (private_home / "data" / "reports").iterdir()
    report = path.read_text()
    assert str(path) in said
    for expected in ("ValueError", "FileNotFoundError (errno 2)", "in Path.read_text", "duckdb 2"):
        assert expected in report
    assert "hopeless" not in said + report and str(Path(__file__).parent) not in report


def test_a_report_that_cannot_be_saved_is_given_in_full(error, private_home):
    (private_home / "data").write_text("in the way")
    assert "FileNotFoundError" in diagnostics.describe(error)


def test_only_the_latest_reports_are_kept(private_home):
    last = [diagnostics.save(str(number)) for number in range(25)][-1]
    assert len(list(last.parent.iterdir())) == 20 and last.read_text() == "24"
