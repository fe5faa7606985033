from affreview.safety import escalations
from tests.driving import at, dialog, press, settled, until
from tests.support import table


def test_risk_is_dismissed_in_one_key_and_confirmed_in_two(window, review):
    database, queue = window.page.database, review.queue.model
    escalations.apply_rules(database)
    assert at(review) == ("risky", 1)
    press(".")
    assert (at(review), queue.read) == (("mixed", 1), 1)
    assert [each.dismissed for each in escalations.load_inbox(database)] == [True]
    until(lambda: review.queue.overview.unread_risk == 0)

    press("+", "Return")  # no flag suggests a kind here
    assert "number of a kind" in dialog().problem.text()
    press("3")
    assert review.inspector.risk.standing.text() == "Risk in turn 1: high risk, abuse"
    assert (at(review), queue.read) == (("mixed", 1), 1)

    press(">")
    settled(window)
    given = [(row["assessed_risk"], row["verdict"]) for row in table(database, "turns")]
    assert given == [("high", None), *[("none", None)] * 3, (None, None)]
