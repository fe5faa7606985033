import json
import shlex

import pytest
from click.testing import CliRunner

from affreview.errors import ReviewError
from affreview.insights import commands
from affreview.terminal import EXIT_FOUND
from affreview.workspace.database import Database
from tests import surveying


@pytest.fixture
def workspace(tmp_path):
    return surveying.surveyed_workspace(tmp_path)


@pytest.fixture
def do(workspace):
    def do(line):
        name, *arguments = shlex.split(line)
        command = getattr(commands, name)
        result = CliRunner().invoke(command, [str(workspace), *arguments], catch_exceptions=False)
        result.rows = [json.loads(row) for row in result.stdout.splitlines()]
        return result

    return do


def test_rates_are_given_overall_and_by_group(do):
    result = do("rates --by bot_version --margin 7")
    whole, old, new = (row for row in result.rows if row["measure"] == "misread")
    assert (whole["group"], whole["labels"], whole["turns"]) == (None, 150, 360)
    assert old["high"] < whole["value"] < new["low"]
    assert whole["unread_misreads_low"] < whole["unread_misreads"] < whole["unread_misreads_high"]
    assert {row["tag"] for row in result.rows} == {None, "missed-emotion"}
    assert f"about {whole['reviews_needed']} more" in result.stderr
    assert do("rates --until 2026-11-10").rows[0]["value"] == old["value"]
    nothing = do("rates --since 2027-01-01")
    assert nothing.rows[0]["value"] is None and "no reply is in scope" in nothing.stderr


def test_compare_fails_a_pipeline_only_on_a_rise_and_only_when_asked(do):
    rise = do("compare v1 v2 --fail-on-rise")
    assert (rise.exit_code, rise.rows[0]["change"]) == (EXIT_FOUND, "rise")
    by_period = do("compare ..2026-11-10 2026-11-11..")
    assert (by_period.exit_code, by_period.rows) == (0, rise.rows)
    fall = do("compare v2 v1 --fail-on-rise")
    assert (fall.exit_code, fall.rows[0]["change"]) == (0, "fall")
    assert do("compare v1 v2 --fail-on-rise --tag repetitive").exit_code == 0


def test_a_release_that_nobody_has_reviewed_does_not_pass(do, workspace):
    with Database(workspace) as database:
        surveying.logs(database, "v3", 0.1, count=10)
    assert do("compare v2 v3").rows[0]["change"] is None
    with pytest.raises(ReviewError, match="too few labels"):
        do("compare v2 v3 --fail-on-rise")
    assert "Drew 12 of 30" in do("sample --draw 12 --seed 3 --share 50").stderr
    assert "50% of each batch" in do("sample --extend 4").stderr
    assert len(do("sample").rows) == 176


def test_a_release_whose_logs_are_mostly_outside_the_sample_does_not_pass(do, workspace):
    with Database(workspace) as database:
        surveying.logs(database, "v1", 0.9, count=5, source="few")
    assert "covers 15 of the 195 replies in v1" in do("compare v2 v1 --fail-on-rise").stderr
    said = do("rates").stderr
    assert "in the 360 replies that this covers" in said and "The bot misreads" not in said
    assert "2 bots" in said and "few: no rate yet" in said
    with Database(workspace) as database:
        surveying.logs(database, "v1", 0.9, source="many")
    with pytest.raises(ReviewError, match=r"covers 195 of the 375 .* --draw"):
        do("compare v2 v1 --fail-on-rise")
    assert do("compare v1 v2 --fail-on-rise").exit_code == EXIT_FOUND


def test_a_refusal_names_its_cause(do):
    for line, cause in {
        "rates --by version_of_bot": "There are: bot_version",
        "compare v1-0 v1-1 --by 'User ID'": "5 or more users",
        "problem P-9 --status fixed": "no problem",
        "problem --name Odd --add nothing": "no finding",
    }.items():
        with pytest.raises(ReviewError, match=cause):
            do(line)


def test_a_problem_is_made_from_a_tag_and_marked_fixed(do):
    [made] = do("problem --name Cheers --add-tag missed-emotion").rows
    assert made["id"] == "P-1" and made["findings_added"] > 30
    [fixed] = do("problem p1 --status Fixed --fixed-in v3").rows
    assert (fixed["id"], fixed["name"], fixed["status"]) == ("P-1", "Cheers", "not checked")
    assert do("""problem 1 --status "Won't fix" """).rows[0]["status"] == "won't fix"


def test_the_digest_tells_each_piece_of_news_once(do):
    def news(options=""):
        return {(row["kind"], row["name"]): row for row in do(f"digest --json {options}").rows}

    first = news("--peek")
    assert first["flag", "misread"]["count"] > 50 and first["findings", None]["count"] > 30
    assert news() == first and not news() and news("--reviewer Ana") == first
    do("problem --name Cheers --add-tag missed-emotion")
    assert "New, and open" in news()["problem", "P-1"]["text"]
    do("problem P-1 --status fixed --fixed-in v2")
    assert "from “open” to “recurred”" in news("--peek")["recurred", "P-1"]["text"]
    assert do("digest --json --fail-on-recurrence").exit_code == 4
    assert do("digest --json --fail-on-recurrence").exit_code == 0
