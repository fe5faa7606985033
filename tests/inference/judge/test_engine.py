"""Branching off a shared trunk must give what reading each prompt from scratch gives."""

import json

import gguf
import llama_cpp as llama
import numpy as np
import pytest

from affreview.inference.exchange import convert
from affreview.inference.judge import loading
from affreview.inference.judge.backend import TooLongError
from affreview.inference.judge.engine import Engine
from tests.inference.judge.miniatures import miniature
from tests.judges import smol_folder

STORY = "User: I got the job and I am terrified.\nBot: Congratulations, that is great news!\n"
QUESTIONS = [f"Is point {number} {'very ' * number}fair?" for number in range(11)]


@pytest.fixture(scope="module", params=["gemma4", "qwen35"])
def path(request, tmp_path_factory):
    return miniature(tmp_path_factory.mktemp("model") / "model.gguf", request.param)


@pytest.fixture
def engine(path):
    return Engine(loading.load(path, layers=0))


@pytest.fixture(scope="module")
def from_scratch(path):
    """By llama-cpp-python's own plain path: one sequence, and nothing kept."""
    model = llama.Llama(str(path), n_ctx=2048, n_threads_batch=1, flash_attn=True, verbose=False)

    def logits(tokens):
        llama.llama_memory_clear(llama.llama_get_memory(model.ctx), True)
        model.reset()
        model.eval(tokens)
        last = llama.llama_get_logits_ith(model.ctx, -1)
        return np.ctypeslib.as_array(last, (model.n_vocab(),)).copy()

    return logits


def test_branches_match_whole_prompts_as_the_trunk_changes(engine, from_scratch):
    grown, rewound, nearly_full = STORY * 12, STORY + "User: No.\n", STORY * 23
    for shared in (STORY, STORY, grown, rewound, nearly_full, ""):
        found = engine.logits(shared, QUESTIONS)[::5]  # from each group of branches
        expected = [from_scratch(engine.chat.prompt(shared + each)) for each in QUESTIONS[::5]]
        np.testing.assert_allclose(found, expected, atol=0.02)
        assert np.abs(expected[0] - expected[1]).max() > 0.1, "the model must tell prompts apart"


def test_a_conversation_is_evaluated_once_for_all_its_questions(engine, monkeypatch):
    sizes = []
    decode = llama.llama_decode
    monkeypatch.setattr(
        llama, "llama_decode", lambda *given: sizes.append(given[1].n_tokens) or decode(*given)
    )
    engine.logits(STORY * 5, ["Does a?", "Does b?", "Does c?"])
    engine.logits(STORY * 5, ["Is d?", "Was e?"])
    assert len(STORY) * 5 < sum(sizes) < len(STORY) * 7


def test_writing_leaves_later_answers_alone(engine):
    before = engine.logits(STORY, QUESTIONS[:2])
    assert engine.write(STORY, "Go on.", 20) == engine.write(STORY, "Go on.", 20)
    np.testing.assert_allclose(engine.logits(STORY, QUESTIONS[:2]), before, atol=0.02)


def test_a_prompt_beyond_the_context_is_refused(engine):
    with pytest.raises(TooLongError):
        engine.ask(STORY * 30, QUESTIONS)
    with pytest.raises(TooLongError):
        engine.write(STORY * 23, "Go on.", 200)


def test_a_model_that_says_neither_yes_nor_no_gives_no_score(engine):
    assert engine.ask(STORY, QUESTIONS[:2]) == [None, None]


def test_prompt_and_logits_agree_with_transformers(tmp_path, monkeypatch):
    """On the first two layers of a real model, unquantised."""
    transformers, published = pytest.importorskip("transformers"), smol_folder()
    config = json.loads((published / "config.json").read_bytes()) | {"num_hidden_layers": 2}
    (tmp_path / "config.json").write_text(json.dumps(config))
    for name in ("tokenizer.json", "model.safetensors"):
        (tmp_path / name).symlink_to(published / name)
    monkeypatch.setattr(convert, "_PRECISION", gguf.GGMLQuantizationType.F16)
    convert.convert(tmp_path, tmp_path / "exact.gguf", for_chat=True)
    engine = Engine(loading.load(tmp_path / "exact.gguf", layers=0))
    tokenizer = transformers.AutoTokenizer.from_pretrained(published)
    original = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32")

    questions = ["Is the user afraid?", "Does the bot mention a dog?"]
    for question, logits in zip(questions, engine.logits(STORY, questions), strict=True):
        message = {"role": "user", "content": STORY + question}
        tokens = tokenizer.apply_chat_template(
            [message], add_generation_prompt=True, return_tensors="pt", return_dict=True
        )["input_ids"]
        assert engine.chat.prompt(STORY + question) == tokens[0].tolist()
        np.testing.assert_allclose(logits, original(tokens).logits[0, -1].detach(), atol=0.05)


def test_a_score_is_the_share_of_yes_in_yes_and_no(engine):
    logits = np.full(engine.chat.size, -30, np.float32)
    logits[[engine.chat.yes[0], engine.chat.no[0], 0]] = np.log([0.6, 0.2, 0.2])
    assert engine._yes(logits) == pytest.approx(0.75)
