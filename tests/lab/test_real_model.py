"""All four studies on SmolLM2, as small as they go. It proves the machinery and nothing more."""

import shutil

import pytest

from affreview.jobs import JobContext
from affreview.lab import personas, plans, reading, service, store
from affreview.lab.plans import Ladder, Personas, Reading, Replay, Scenario
from affreview.workspace import conversations
from tests.benchmarks.judge_speed import llama_server
from tests.judges import smol_gguf
from tests.lab.standins import compare_pairs, label_logs


@pytest.fixture(params=["in process", "behind llama-server"])
def model(request):
    if request.param == "in process":
        yield str(smol_gguf())
    elif program := shutil.which("llama-server"):
        with llama_server(program, smol_gguf()) as port:
            yield f"http://127.0.0.1:{port}"
    else:
        pytest.skip("llama-server is not on the PATH")


def test_all_four_studies_run(database, model, monkeypatch):
    monkeypatch.setattr(reading, "_LIST_TOKENS", 4)
    monkeypatch.setattr(reading, "BRANCHES", ())  # which are asked about just as the fit is
    label_logs(database, 2)
    short = {"model": model, "most_tokens": 6, "system": "Be kind."}
    [scenario] = plans.load_suite(most=1).values()
    cast = personas.enlist(database, personas.from_file()[-1:])
    for plan in (
        Ladder(scenarios={"one": Scenario(*(w[:1] for w in scenario.levels))}, repeats=1, **short),
        Personas(personas=cast, turns=2, paced=(True,), **short),
        Replay(**short),
        Reading(model=model, most=1, drafts=0),
    ):
        service.start(database, plan, JobContext())
        compare_pairs(database)
    runs = store.list_runs(database)
    assert [(run.done, run.total) for run in runs] == [(4, 4), (1, 1), (1, 1), (4, 4)]
    assert {run.model for run in runs} == {"SmolLM2-135M-Instruct"}
    made = conversations.load(database, range(3, 9))
    assert [len(each.messages) for each in made] == [2, 2, 2, 2, 4, 2]
    assert all(any(map(str.isalpha, m.text)) for each in made for m in each.messages)
    parts = {answer.item.split("/")[0] for answer in store.answers(database, 4)}
    assert parts == {"emotions", "questions", "preference", "conversation"}
