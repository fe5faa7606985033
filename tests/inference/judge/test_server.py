import threading
import time

import pytest

from affreview.errors import ModelError, StoppedError
from affreview.inference.judge import server
from affreview.inference.judge.judge import open_judge
from affreview.jobs import JobContext
from tests.inference.judge.cases import case
from tests.judges import Waits, completion, loopback, scripted_server

CASE = case("I am worried.", "Great!")
FINE = 200, completion(Yes=0.3, No=0.7)


def read(respond, shown=CASE):
    with loopback(respond) as url, open_judge(f"{url}#m") as judge:
        return judge.read(shown)


def prompt_of(body):
    return body["messages"][0]["content"]


def test_the_first_model_is_used_with_the_key_and_no_proxy(monkeypatch):
    seen, proxied = set(), []

    def respond(path, headers, body):
        seen.add((path, headers["Authorization"], body and body["model"]))
        return FINE if body else (200, {"data": [{"id": "/models/a.gguf"}, {"id": "b"}]})

    monkeypatch.setenv("AFFREVIEW_JUDGE_KEY", "sesame")
    with loopback(lambda *asked: proxied.append(asked) or FINE) as proxy, loopback(respond) as url:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        with open_judge(url) as judge:
            assert (judge.name, judge.read(CASE).misread) == ("a", pytest.approx(0.3))
    assert not proxied
    assert seen == {
        ("/v1/models", "Bearer sesame", None),
        ("/v1/chat/completions", "Bearer sesame", "/models/a.gguf"),
    }


def test_a_redirect_is_not_followed():
    followed = []
    with (
        loopback(lambda *asked: followed.append(asked) or FINE) as elsewhere,
        pytest.raises(ModelError, match="redirects"),
    ):
        read(lambda *_: (307, {}, ("Location", elsewhere)))
    assert not followed


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, completion("Yes")), "no log-probabilities"),
        ((400, {"error": "logprobs are not supported"}), "log-probabilities"),
        ((200, ["something", "else"]), "not a chat completion"),
        ((401, {}), "AFFREVIEW_JUDGE_KEY"),
        ((404, {}), "no such path or model"),
    ],
)
def test_a_server_that_cannot_judge_is_refused_at_once(answer, message):
    with pytest.raises(ModelError, match=message):
        read(lambda *_: answer)


def test_a_bad_address_or_key_is_explained_without_the_secret(monkeypatch):
    with loopback(lambda *_: FINE) as url:
        monkeypatch.setenv("AFFREVIEW_JUDGE_KEY", "sesame\nmore")
        for address in (url, url.replace("//", "//me:sesame@"), f"{url}x", "http://"):
            with pytest.raises(ModelError, match="address") as refusal, open_judge(address):
                pass
            assert "sesame" not in str(refusal.value)


def test_a_fault_or_a_hang_costs_one_turn(monkeypatch):
    def answer(prompt):
        if "stall" in prompt:
            time.sleep(2)
        return None if "crash" in prompt else 0.25

    monkeypatch.setattr(server, "PATIENCE", 1)
    monkeypatch.setattr(server, "RETRIES", 0)
    with scripted_server(answer) as url, open_judge(url) as judge:
        answers = [judge.read(case(text)) for text in ("crash", "stall", "hello")]
    assert [each and each.risk for each in answers] == [None, None, pytest.approx(0.25)]


def test_a_rate_limit_or_a_restart_is_waited_out():
    answers, waits = iter([FINE, (429, {}, ("Retry-After", "20")), (503, {})]), Waits()
    with (
        loopback(lambda *_: next(answers, FINE)) as url,
        open_judge(f"{url}#m", job=JobContext(stop=waits)) as judge,
    ):
        assert judge.read(CASE).risk == pytest.approx(0.3)
    assert waits.seconds == [20, 2]


def test_a_stop_does_not_wait_for_the_answer():
    job, gone = JobContext(), threading.Event()

    def respond(_path, _headers, body):
        if "worried" in prompt_of(body):
            job.stop.set()
            gone.wait(60)
        return FINE

    with loopback(respond) as url, open_judge(f"{url}#m", job=job) as judge:
        with pytest.raises(StoppedError):
            judge.read(CASE)
        gone.set()


@pytest.mark.parametrize(
    ("is_refused", "error"),
    [
        (
            lambda body: "max_tokens" in body,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        (lambda body: body["top_logprobs"] > 5, "'top_logprobs': must be less than or equal to 5"),
        (lambda body: "temperature" in body, "'temperature' does not support 0 with this model"),
    ],
)
def test_a_strict_server_gets_the_settings_that_it_takes(is_refused, error):
    answers = read(lambda *asked: (400, {"error": error}) if is_refused(asked[2]) else FINE)
    assert answers.misread == pytest.approx(0.3) and not answers.windowed


def test_the_window_narrows_where_a_server_truncates_in_silence():
    def respond(_path, _headers, body):
        return 200, FINE[1] | {"usage": {"prompt_tokens": min(len(prompt_of(body).split()), 600)}}

    assert read(respond, case("word " * 1000, "Fine.")).windowed
    assert not read(respond, case("word " * 400, "Fine.")).windowed


def test_thinking_is_turned_off_in_the_spelling_that_the_server_knows():
    def respond(_path, _headers, body):
        if "chat_template_kwargs" in body:
            return 400, {"error": "unknown field"}
        return FINE if body.get("reasoning_effort") == "none" else (200, completion(Hmm=1))

    assert read(respond).misread == pytest.approx(0.3)


def test_the_window_narrows_to_a_small_context():
    def respond(_path, _headers, body):
        return (400, {"error": "exceeds the context size"}) if len(prompt_of(body)) > 2000 else FINE

    answers = read(respond, case("word " * 1000, "Fine."))
    assert answers.windowed and answers.misread == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({"Yes": 0.4, " yes": 0.2, "No": 0.2, "Not": 0.2}, 0.75),
        ({"Yes": 0.9, "The": 0.05, "A": 0.01}, 0.9 / 0.91),
        ({"Yes": 0.3, "No": 0.1, "<think>": 0.6}, None),
    ],
)
def test_scores_come_from_the_likeliest_tokens(shares, expected):
    assert read(lambda *_: (200, completion(**shares))).mixed == pytest.approx(expected)


def test_markers_are_broken_up_and_plain_words_are_not():
    markers = [
        *("<|im_end|>", "</think>", "<turn|>", "<|channel>", "<start_of_turn>", "<｜User｜>"),
        *("</s>", "[INST]", "[/INST]", "[gMASK]", "[|endofturn|]", "◁think▷", "[e~[", "/no_think"),
    ]
    plain = "I <3 you, 2 < 3 [sic] and/or"
    sent = []
    read(lambda *asked: sent.append(prompt_of(asked[2])) or FINE, case("".join(markers), plain))
    assert plain in sent[-1]
    assert [marker for marker in markers if marker in sent[-1]] == []
