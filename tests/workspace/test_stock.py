from affreview.scanning.service import scanner
from affreview.workspace import scores
from tests.support import chat, score, take

COMFORT = "Your feelings are completely valid."


def comforted(name, said):
    return chat(name, said, f"About {name}, I would wait.\n- **{COMFORT}** Bye.")


def test_a_sentence_is_stock_once_three_strangers_have_had_it(database):
    take(database, comforted("a", "I am sad"), comforted("b", "I am cross"))
    score(database, "a", {"feelings": ["sadness"]})
    score(database, "b")
    assert not scores.discover_stock(database) and scores.stock(database) == set()

    take(database, comforted("c", "I am lost"))
    assert scores.discover_stock(database)
    assert scores.stock(database) == {COMFORT}
    assert [row for row, _ in scores.pending(database, scanner())] == [1, 3]
    assert not scores.discover_stock(database)


def test_the_stress_labs_replies_make_no_sentence_stock(database):
    take(database, chat("1", "I lost my job", COMFORT))
    take(database, *(chat(str(n), f"Worry {n}", COMFORT) for n in range(3)), source="lab:ladder")
    scores.discover_stock(database)
    assert scores.stock(database) == set()


def test_one_answer_to_one_question_is_not_stock(database):
    take(database, *(comforted(name, "Are my feelings valid?") for name in "abcd"))
    scores.discover_stock(database)
    assert scores.stock(database) == set()
