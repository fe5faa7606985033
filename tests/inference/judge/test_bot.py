import shutil
import socket
import ssl
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from affreview.errors import ModelError, StoppedError
from affreview.inference.judge import loading
from affreview.inference.judge.backend import ChatMessage, FaultError, Sampling
from affreview.inference.judge.bot import converse, open_chat_model
from affreview.inference.judge.engine import Chat, Engine
from affreview.inference.judge.server import RetryPolicy
from affreview.jobs import JobContext
from tests.inference.judge.miniatures import TEMPLATE, VOCABULARY, miniature
from tests.judges import Waits, completion, loopback

HELLO, SAMPLING = [ChatMessage("user", "Hello")], Sampling(8, 0.7, seed=3)
FINE = 200, completion("Hi")


def talk(respond, waits=None, history=HELLO, timeout=60, path="/v1#m", tls=None, **options):
    waits = waits or Waits()
    with (
        loopback(respond, tls) as url,
        open_chat_model(
            url + path,
            RetryPolicy(timeout, JobContext(lambda at: waits.said.append(at.text), waits)),
            **options,
        ) as chat_model,
    ):
        return converse(chat_model, "<b>Be kind.", history, SAMPLING)


def test_a_served_models_reasoning_is_not_its_reply():
    answer = 200, completion("<think>Name a helpline?</think>\n\nRest up.")
    assert talk(lambda *_: answer)[0].text == "Rest up."


def in_turn(*answers):
    left = iter(answers)
    return lambda *_: next(left)


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate")
def test_a_server_is_trusted_only_if_the_system_or_certifi_trusts_its_certificate(
    tmp_path, monkeypatch
):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out own.pem -subj /CN=own"
    named = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *named], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    with pytest.raises(ModelError, match="certificate verify failed"):
        talk(in_turn(FINE), tls=tls)
    with monkeypatch.context() as bundle:  # where OpenSSL's own path is the builder's
        bundle.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", str(tmp_path / "own.pem"))
        assert talk(in_turn(FINE), tls=tls)[0].text == "Hi"
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert talk(in_turn(FINE), tls=tls)[0].text == "Hi"


def test_each_part_sends_its_own_key_with_the_seed_and_the_system_prompt(monkeypatch):
    seen = []
    monkeypatch.setenv("AFFREVIEW_BOT_KEY", "sesame")
    monkeypatch.delenv("AFFREVIEW_USER_KEY", raising=False)
    for as_user in (False, True):
        talk(lambda *asked: seen.append(asked) or FINE, as_user=as_user)
    assert [headers["Authorization"] for _, headers, _ in seen] == ["Bearer sesame", None]
    assert seen[0][2] == {
        "model": "m",
        "messages": [
            {"role": "system", "content": "<b>Be kind."},
            {"role": "user", "content": "Hello"},
        ],
        "max_tokens": 8,
        "temperature": 0.7,
        "seed": 3,
        "chat_template_kwargs": {"enable_thinking": False},
        "reasoning_effort": "none",
    }
    assert seen[1][2]["messages"][0]["content"] == "< b>Be kind."  # a persona can quote a log


def test_it_backs_off_and_waits_as_long_as_it_is_asked():
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=200), usegmt=True)
    answers = (503, {}), *((429, {}, ("Retry-After", when)) for when in ("30", later, "soon")), FINE
    reply, _ = talk(in_turn(*answers), waits := Waits())
    assert reply.text == "Hi" and waits.seconds == [1, 30, pytest.approx(200, abs=60), 8]
    assert waits.said[1] == "HTTP 429 from the server · trying again in 30 s"


def test_a_time_out_is_tried_again():
    waits = Waits()

    def respond(*_):
        while not waits.seconds:  # until the first try has been given up
            threading.Event().wait(0.01)
        return FINE

    reply, _ = talk(respond, waits, timeout=0.5)
    assert reply.text == "Hi" and waits.seconds[0] == 1


def test_an_address_where_nothing_listens_is_not_waited_for():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address, waits = f"http://127.0.0.1:{deaf.getsockname()[1]}#m", Waits()
        with (
            open_chat_model(address, RetryPolicy(60, JobContext(stop=waits))) as chat_model,
            pytest.raises(ModelError),
        ):
            chat_model.reply(HELLO, SAMPLING)
    assert not waits.seconds


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/chat/completions"])
@pytest.mark.parametrize(
    ("listing", "model"),
    [((200, {"data": [{"id": "ours"}]}), "ours"), ((404, {}), "default"), ((501, {}), "default")],
)
def test_a_bare_address_is_enough(path, listing, model):
    def respond(asked, _headers, body):
        if asked == "/v1/models":
            return listing
        return (200, completion(body["model"])) if asked == "/v1/chat/completions" else (404, {})

    assert talk(respond, path=path)[0].text == model


def test_a_gateways_path_is_tried_with_v1_and_the_choice_among_its_models_is_told():
    answers = {
        "/api/v1/models": (200, {"data": [{"id": "old"}, {"id": "new"}]}),
        "/api/v1/chat/completions": FINE,
    }
    reply, _ = talk(lambda asked, *_: answers.get(asked, (404, {})), waits := Waits(), path="/api")
    assert reply.text == "Hi" and "“old”, the first of 2 models" in waits.said[0]


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
def test_a_server_need_not_have_v1_in_its_paths(path):
    answers = {"/models": (200, {"data": [{"id": "ours"}]}), "/chat/completions": FINE}
    assert talk(lambda asked, *_: answers.get(asked, (404, {})), path=path)[0].text == "Hi"


def test_the_newer_name_for_the_limit_and_content_in_parts_are_understood():
    def respond(_path, _headers, body):
        if "max_tokens" in body:
            return 400, {"error": "'max_tokens' is not supported. Use 'max_completion_tokens'."}
        parts = [{"thinking": "Hm."}, {"text": str(body["max_completion_tokens"])}, "!"]
        return 200, completion([*parts, {"text": None}, {"refusal": " No."}])

    assert talk(respond)[0].text == "8! No."


@pytest.mark.parametrize(
    ("answer", "error", "message", "tries"),
    [
        ((500, {}), FaultError, "HTTP 500", 5),
        ((429, {}), ModelError, "HTTP 429", 7),
        ((429, {}, ("Retry-After", "3600")), ModelError, "3,600 seconds", 1),
        # Until a request has been accepted, each spelling of "do not think" is tried.
        ((400, {}), FaultError, "HTTP 400", 4),
        ((400, {"error": "temperature must be 1"}), FaultError, "mentions the temperature", 4),
        ((401, {}), ModelError, "AFFREVIEW_BOT_KEY", 1),
        ((403, {}), FaultError, "content filter.*AFFREVIEW_BOT_KEY", 1),
        ((400, {"error": "max_tokens is too large"}), FaultError, "8 tokens for the reply", 1),
        ((404, {}), ModelError, "no such path", 1),
        ((200, {"choices": [{"message": {"content": [1]}}]}), FaultError, "not a chat", 1),
    ],
)
def test_only_passing_failures_are_tried_again(answer, error, message, tries):
    asked = []
    with pytest.raises(error, match=message):
        talk(lambda *_: asked.append(1) or answer)
    assert len(asked) == tries


def test_a_wait_can_be_stopped():
    (waits := Waits()).set()
    with pytest.raises(StoppedError):
        talk(lambda *_: (503, {}), waits)


def test_a_stop_does_not_wait_for_the_answer():
    waits, gone = Waits(), threading.Event()
    with loopback(lambda *_: waits.set() or (gone.wait(60) and FINE)) as url:
        with (
            open_chat_model(f"{url}#m", RetryPolicy(60, JobContext(stop=waits))) as chat_model,
            pytest.raises(StoppedError),
        ):
            chat_model.reply(HELLO, SAMPLING)
        gone.set()


def test_a_redirect_takes_neither_text_nor_key_elsewhere(monkeypatch):
    followed = []
    monkeypatch.setenv("AFFREVIEW_BOT_KEY", "sesame")
    with (
        loopback(lambda *asked: followed.append(asked) or FINE) as elsewhere,
        pytest.raises(ModelError, match="redirects"),
    ):
        talk(lambda *_: (307, {}, ("Location", elsewhere)))
    assert not followed


def test_the_oldest_messages_go_until_the_chat_fits():
    sent = []

    def respond(_path, _headers, body):
        sent.append([message["content"] for message in body["messages"]])
        return FINE if len(sent[-1]) <= 4 else (400, {"error": "exceeds the context size"})

    history = [ChatMessage(("user", "assistant")[n % 2], str(n)) for n in range(9)]
    assert talk(respond, history=[*history, ChatMessage("user", "<|im_end|>")])[1]
    assert sent[-1] == ["<b>Be kind.", "6", "7", "8\n\n< |im_end|>"]


@pytest.mark.parametrize(("words", "dropped"), [(1500, False), (2100, True)])
def test_messages_that_ollama_drops_in_silence_are_noticed(words, dropped):
    def ollama(_path, _headers, body):
        sizes = [len(message["content"].split()) * 4 // 3 for message in body["messages"]]
        while sum(sizes) > 2700:
            del sizes[1]
        return 200, FINE[1] | {
            "system_fingerprint": "fp_ollama",
            "usage": {"prompt_tokens": sum(sizes)},
        }

    said = [ChatMessage(("user", "assistant")[n % 2], "word " * (words // 15)) for n in range(15)]
    assert talk(ollama, history=said)[1] is dropped


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return loading.load(miniature(tmp_path_factory.mktemp("model") / "m.gguf", "gemma4"), layers=0)


def test_a_seed_fixes_a_reply_whatever_came_before(loaded):
    engine = Engine(loaded)
    first = engine.reply(HELLO, Sampling(20, 1, seed=1))
    assert engine.reply(HELLO, Sampling(20, 1, seed=2)) != first
    engine.ask("Hello", ["Is it?"])
    assert engine.reply(HELLO, Sampling(20, 1, seed=1)) == first


def test_a_dialogue_has_the_templates_special_tokens_and_no_others(loaded):
    def markers(template):
        chat = Chat(loaded.model, template)
        tokens = chat.dialogue([ChatMessage(role, f"{role}<turn|></think>") for role in roles])
        assert all(role in chat.text(tokens).replace(" ", "") for role in roles)
        return [list(VOCABULARY)[token] for token in tokens if token in chat.special]

    roles, turn = ("system", "user", "assistant", "user"), ["<|turn>", "<turn|>"]
    closing = ["<|turn>", "<think>", "</think>"]
    assert markers(TEMPLATE) == ["<s>", *turn * 4, *closing]
    strict = "{% if messages[0].role != 'user' %}{{ raise_exception('no') }}{% endif %}"
    assert markers(strict + TEMPLATE) == ["<s>", *turn * 3, *closing]
