import pytest

from tests import exploring
from tests.driving import at, click, dialog, press, settled, tags, write
from tests.exploring import PARCELS, SAID, SLEEP
from tests.word_counter import word_counter


@pytest.fixture
def explore(window, tmp_path):
    window.open_workspace(exploring.topics(tmp_path))
    settled(window)
    press("Alt+4")
    settled(window)
    return window.page.front


def listed(view):
    return [line.conversation for line in view.results.lines]


def search(window, words):
    press("Ctrl+F")
    write(words)
    press("Return")
    settled(window)


def test_a_search_leads_to_more_like_it_and_to_the_turn_in_review(window, explore):
    search(window, "tired after a wakeful night")
    first = listed(explore)[0]
    assert set(listed(explore)[:3]) == SLEEP
    press("Alt+M")
    settled(window)
    assert set(listed(explore)[:2]) == SLEEP - {first}

    wanted = listed(explore)[0]
    press("Return")
    assert at(settled(window)) == (wanted, 1)
    press("Shift+M")
    settled(window)
    assert window.page.front is explore
    assert set(listed(explore)[:2]) == SLEEP - {wanted}

    press("Space", "Down", "Space", "Alt+S")
    assert len(settled(window).queue.model.places) == 2


def test_a_theme_is_tagged_in_one_step_and_undone_in_one(window, explore):
    labels = [theme.label for theme in explore.themes.themes]
    explore.themes.list.setCurrentRow(next(n for n, each in enumerate(labels) if "parcel" in each))
    review = settled(window)
    assert set(listed(explore)) == PARCELS

    press("Alt+T")
    dialog()
    press("Return")
    settled(window)
    assert set(tags(review, "conversation_id", "bulk")) == {(name, True) for name in PARCELS}
    assert all(line.summary.verdict for line in explore.results.lines)
    press("Ctrl+Z")
    settled(window)
    assert not tags(review, "tag")
    assert not any(line.summary.verdict for line in explore.results.lines)


def test_another_model_is_chosen_and_searched_by(window, explore, monkeypatch):
    model = word_counter(monkeypatch)
    search(window, "Pryd mae'r siop yn agor bore fory, os gwelwch yn dda?")
    assert "does not know" in window.page.status.news.text()
    click(explore.model_bar.model)
    form = dialog()
    press("Down")
    form.name.setText(f"{model}/absent")
    press("Return")
    assert "not a folder" in form.problem.text()
    form.name.setText(model)
    press("Return")
    settled(window)

    search(window, "paquete")
    assert explore.results.lines[0].user == SAID["spanish"]
    assert not explore.model_bar.status.text()
