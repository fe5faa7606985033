import pytest

from affreview.errors import ReviewError
from affreview.insights.comparison import sides
from affreview.insights.rates import Survey
from affreview.wording import name_meant

HALVES = ["2026-11-01..2026-11-10", "2026-11-11.."]


def test_a_name_is_found_only_where_one_fits():
    names = ["coach-v2", "coach-v3", "health-v2", "App", "app"]
    typed = ["Coach V2", "coach_v2 ", "v3", "3", "app", "v2", "APP", ""]
    found = ["coach-v2", "coach-v2", "coach-v3", "coach-v3", "app", None, None, None]
    assert [name_meant(each, names) for each in typed] == found


def test_versions_and_periods_are_read_as_people_type_them(surveyed):
    survey = Survey(surveyed)
    for typed, names in {
        ("V1", " 2"): ["v1", "v2"],
        ("2026/11/1 to 2026/11/10", "11 Nov 2026…"): HALVES,
        ("2026-11 - November 10, 2026", "11.11.2026..."): HALVES,
        ("..20261110", "2026-11-11..2026"): ["..2026-11-10", "2026-11-11..2026-12-31"],
    }.items():
        found = sides(survey, "bot_version", *typed)
        assert [(side.name, side.turns.turns) for side in found] == [(n, 180) for n in names]


def test_what_cannot_be_compared_is_refused_with_its_cause(surveyed):
    survey = Survey(surveyed)
    for typed, cause in {
        ("v1", "v9"): "There are: v1, v2",
        ("v1", "V1"): "two different",
        ("v1", "2026-11-01.."): "a period with a period",
        ("Nov 2026", "2026-11-30.."): "2026-11-01..2026-11-30 and 2026-11-30.. overlap",
        ("..2026-02-30", "2026-11-10.."): "does not exist",
        ("..Nov 10", "2026-11-11.."): "with its year",
        ("..10/11/2026", "2026-11-11.."): "could be 2026-10-11 or 2026-11-10",
        ("2026-11-09..2026-11-02", "2026-12"): "ends before",
        ("2026-10", "2026-11"): "logs run from 2026-11-01 to 2026-11-20",
    }.items():
        with pytest.raises(ReviewError, match=cause):
            sides(survey, "bot_version", *typed)
    with pytest.raises(ReviewError, match="record no version"):
        sides(survey, "model", "v1", "v2")
