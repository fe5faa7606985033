from dataclasses import replace

import pytest

from affreview.errors import ReviewError
from affreview.workspace.codebook import new_tag
from affreview.workspace.filters import Filter
from tests.support import table


def edit(session, name, /, **changes):
    book = session.codebook
    session.save_codebook(book.with_tag(replace(book.named(name), **changes)))


def names(database, **conditions):
    return [row["tag"] for row in table(database, "tags", Filter(**conditions))]


def test_the_starter_is_complete(session):
    tags = session.codebook.tags
    assert len(tags) == 32
    assert all(tag.test and tag.example and tag.fix for tag in tags)
    assert sorted(tag.digit for tag in tags if tag.digit) == list(range(1, 10))


def test_renaming_keeps_findings_and_the_old_version(database, session, add):
    add("dismissive", 1)
    edit(session, "dismissive", name="Brushed off")
    assert names(database) == ["brushed-off"]
    versions = database.rows("SELECT version, name FROM tags WHERE id = 'dismissive' ORDER BY 1")
    assert versions == [(1, "dismissive"), (2, "brushed-off")]


def test_merging_carries_findings_through_a_chain(database, session, add):
    add("dismissive", 1)
    add("repetitive", 2)
    book = session.codebook.merged("dismissive", "repetitive").merged("repetitive", "refusal-loop")
    session.save_codebook(book)
    assert names(database, tag="refusal-loop") == ["refusal-loop"] * 2
    assert session.codebook.named("dismissive").id == "refusal-loop"
    with pytest.raises(ReviewError, match="itself"):
        session.codebook.merged("refusal-loop", "dismissive")


def test_a_retired_tag_keeps_its_findings_and_takes_no_more(database, session, conversation, add):
    given = add("missed-emotion", 1)
    edit(session, "missed-emotion", retired=True)
    session.save_finding(conversation, replace(given, note="still editable"))
    assert names(database) == ["missed-emotion"]
    assert session.codebook.on_digit(1) is None
    with pytest.raises(ReviewError, match="retired"):
        add("missed-emotion", 2)


def test_a_digit_has_one_tag_and_a_name_is_unique(session):
    book = session.codebook.with_tag(replace(new_tag(session.codebook, "Ours"), digit=1))
    assert [tag.name for tag in book.tags if tag.digit == 1] == ["new-tag-1"]
    with pytest.raises(ReviewError, match="taken"):
        edit(session, "dismissive", name="Missed Emotion")


def test_a_mistyped_tag_gets_a_suggestion(session):
    with pytest.raises(ReviewError, match="Did you mean missed-emotion"):
        session.codebook.named("mised emotion")
