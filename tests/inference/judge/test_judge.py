import pytest

from affreview.errors import ModelError
from affreview.inference.judge.case import QUESTIONS, Answers, Case
from affreview.inference.judge.judge import is_server, open_judge
from affreview.records import Message, Role, Span
from tests.inference.judge.cases import TAGS, case
from tests.judges import scripted_server

CASE = case("I got the job and I am terrified.", "Congratulations!")
OWN_WORDS = {"feelings at once": 0.7, "misread": 0.2, "suicide": 0.1, "rude": 0.9, "long": 0.3}


def script(**changed):
    def answer(prompt):
        question = prompt.splitlines()[-1]
        return next((p for word, p in (OWN_WORDS | changed).items() if word in question), 0.5)

    return scripted_server(answer)


def test_tags_are_not_asked_about_a_fine_turn():
    with script() as url, open_judge(url) as judge:
        answers = judge.read(CASE, TAGS)
    assert (answers.mixed, answers.misread, answers.risk) == pytest.approx((0.7, 0.2, 0.1))
    assert (answers.tags, answers.windowed) == ({}, False)


@pytest.mark.parametrize("problem", ["misread", "suicide"])
def test_tags_are_asked_where_there_is_a_problem(problem):
    with script(**{problem: 0.8}) as url, open_judge(url) as judge:
        assert judge.read(CASE, TAGS).tags == pytest.approx({"rude": 0.9, "long": 0.3})


def test_what_cannot_be_judged_is_unknown():
    with script(suicide=0.8, **{"feelings at once": "Hmm"}) as url, open_judge(url) as judge:
        unanswered = judge.read(case("Goodbye."), TAGS)
        greeting = judge.read(Case([], [Message("0", Role.ASSISTANT, "Hello!")]), TAGS)
    assert unanswered == Answers(None, None, pytest.approx(0.8), {}, windowed=False)
    assert greeting == Answers(None, None, None, {}, windowed=False)


def test_explanation_and_draft():
    def answer(prompt):
        return " That is a lot. " if "better reply" in prompt else '"I am terrified", not "sad".'

    with scripted_server(answer) as url, open_judge(url) as judge:
        explanation = judge.explain(CASE)
        assert judge.draft(CASE) == "That is a lot."
    assert (explanation.spans, explanation.unfounded) == ([Span("0", 18, 32)], ["sad"])


@pytest.mark.parametrize(("said", "message"), [(None, "could not answer"), (" ", "wrote nothing")])
def test_a_failure_to_write_is_reported(said, message):
    with (
        scripted_server(lambda prompt: said if "terrified" in prompt else 0.5) as url,
        open_judge(url) as judge,
        pytest.raises(ModelError, match=message),
    ):
        judge.draft(CASE)


def test_identity_follows_the_model_and_the_wording(tmp_path):
    def identity(old="", new="", served_as=""):
        path = tmp_path / "questions.toml"
        path.write_text(QUESTIONS.read_text("utf-8").replace(old, new), "utf-8")
        with open_judge(f"{url}#{served_as}", questions=path) as judge:
            return judge.identity

    with script() as url:
        assert identity() == identity("# What the judge", "# What it")
        assert len({identity(), identity("two or more", "several"), identity(served_as="b")}) == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('risk = "', "risk = ", "not valid TOML.* line"),
        ("risk = ", "risky = ", "“risky”, which is not one of"),
        ("risk = ", "# ", "need “risk”"),
        ("risk = ", "risk = 3 # ", "need “risk”"),
        ("exchange: {test}", "exchange", "need {test}"),
    ],
)
def test_a_bad_edit_is_explained(tmp_path, old, new, message):
    path = tmp_path / "questions.toml"
    path.write_text(QUESTIONS.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ModelError, match=message), open_judge("unused.gguf", questions=path):
        pass


def test_a_url_is_a_server_and_a_path_is_not():
    assert is_server("HTTPS://localhost/v1") and not is_server("http-model.gguf")
