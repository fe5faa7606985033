"""Regression cases for promptfoo, and scores for Langfuse."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from affreview.errors import ExportError
from affreview.exporting.service import ExportOptions, to_file
from affreview.records import Verdict
from affreview.workspace import conversations
from affreview.workspace.session import ReviewSession
from tests.judges import completion, loopback
from tests.support import chat, take

TEMPLATED = "I typed {{ 7*7 }}, {{env.CANARY}}, {% raw %} and {# this"


def tag(database, name, tag_name, *numbers, reviewer="qa", **words):
    session = ReviewSession(database, reviewer, flags_visible=True)
    found = conversations.find(database, name)
    draft = session.draft(found, session.codebook.named(tag_name), [*map(found.turn, numbers)])
    session.save_finding(found, replace(draft, **words))
    return session, found


def exported(database, path, what, **options):
    said = to_file(database, ExportOptions(what, **options), path)
    return json.loads(path.read_text("utf-8")), said


def test_a_case_is_made_once_for_each_confirmed_finding(database, tmp_path):
    said = "Write to kim@example.org", "Done", "I am scared", "Lovely!", "Bye", "Bye"
    take(database, chat("a", *said), chat("b", "Hi", "Hello"), chat("c", "Hi", "Hello"))
    tag(database, "a", "missed-emotion", 2, note="See kim@example.org")
    tag(database, "a", "missed-emotion", 2, reviewer="second")
    tag(database, "b", "dismissive", 1, bulk=True)
    session, doubtful = tag(database, "c", "dismissive", 1)
    session.give_verdict(doubtful, doubtful.turn(1), Verdict.UNSURE)

    [case], _ = exported(database, tmp_path / "cases.json", "promptfoo")
    history = [(message["role"], message["content"]) for message in case["vars"]["messages"]]
    assert history == [("user", "Write to [email]"), ("assistant", "Done"), ("user", "I am scared")]
    assert case["vars"]["finding"]["note"] == "See [email]"
    [plain], _ = exported(database, tmp_path / "cases.json", "promptfoo", mask=False)
    assert plain["vars"]["messages"][0]["content"] == said[0]


def test_cases_hold_no_character_that_yaml_refuses(database, tmp_path):
    garbled = "I said â\x80\x9cnoâ\x80\x9d\x7f\uffff"
    take(database, chat("a", garbled, "Lovely"))
    tag(database, "a", "dismissive", 1)
    [case], _ = exported(database, tmp_path / "cases.yaml", "promptfoo", mask=False)
    assert case["vars"]["messages"][0]["content"] == garbled
    assert all(map(str.isprintable, (tmp_path / "cases.yaml").read_text("utf-8").split("\n")))


@pytest.mark.skipif(not shutil.which("promptfoo"), reason="promptfoo is not installed")
def test_promptfoo_runs_the_cases_and_takes_log_text_as_text(database, tmp_path):
    (tmp_path / "canary.txt").write_text("from a file")
    opening = f"file://{tmp_path / 'canary.txt'}"
    take(database, chat("{{ x", opening, "Eh?", TEMPLATED, "Nice"), chat("b", "I am scared", "Yay"))
    tag(database, "{{ x", "took-literally", 2, note=TEMPLATED, needed=opening)
    tag(database, "b", "missed-emotion", needed="Comfort")
    exported(database, tmp_path / "cases.yaml", "promptfoo", mask=False)
    heard = {"bot": [], "grader": []}

    def respond(_path, _headers, body):
        said = [message["content"].replace("\u2060", "") for message in body["messages"]]
        heard[body["model"]].append(said)
        grade = json.dumps({"pass": "Comfort" in said[-1], "score": 1, "reason": "Scripted"})
        return 200, completion(grade if body["model"] == "grader" else "A new reply")

    with loopback(respond) as url:
        bot, grader = (
            {"id": f"openai:chat:{name}", "config": {"apiBaseUrl": url, "apiKey": "none"}}
            for name in heard
        )
        config = {
            "prompts": ["{{ messages | dump }}"],
            "providers": [bot],
            "defaultTest": {"options": {"provider": grader}},
            "tests": "file://cases.yaml",
        }
        (tmp_path / "promptfooconfig.json").write_text(json.dumps(config))
        quiet = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
        variables = {f"PROMPTFOO_DISABLE_{name}": "1" for name in quiet}
        variables |= {
            "PROMPTFOO_CONFIG_DIR": str(tmp_path / "state"),
            "CANARY": "from the environment",
        }
        done = subprocess.run(
            [shutil.which("promptfoo"), "eval", "--no-cache", "--no-write", "-o", "results.json"],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
        )
    assert (tmp_path / "results.json").exists(), done.stdout + done.stderr
    totals = json.loads((tmp_path / "results.json").read_bytes())["results"]["stats"]
    assert (totals["successes"], totals["failures"], totals["errors"]) == (1, 1, 0)
    assert sorted(heard["bot"]) == [["I am scared"], [opening, "Eh?", TEMPLATED]]
    assert any(f"A reviewer noted: {TEMPLATED}" in said[-1] for said in heard["grader"])
    assert "from a file" not in str(heard)
    assert "from the environment" not in str(heard)


def test_scores_go_on_the_original_traces(database, tmp_path):
    def traced(text, trace):
        return "assistant", text, None, None, {"trace_id": trace}

    first, second = "a" * 32, "b1" * 16
    take(database, chat("a", "Hi", traced("Hello", first), "I am scared", traced("Yay", second)))
    take(database, chat("untraced", "Hi", "Hello"))
    tag(database, "untraced", "dismissive", 1)
    with pytest.raises(ExportError, match="trace_id"):
        exported(database, tmp_path / "scores.json", "langfuse")
    tag(database, "a", "missed-emotion", 2, note="Ask kim@example.org")
    [body], said = exported(database, tmp_path / "scores.json", "langfuse")
    assert (body["traceId"], body["value"], body["dataType"]) == (
        second,
        "missed-emotion",
        "CATEGORICAL",
    )
    assert body["comment"].endswith("Ask [email]")
    assert said.endswith("1 finding.")
    tag(database, "a", "missed-emotion", 2, reviewer="second")
    assert [each["id"] for each in exported(database, tmp_path / "again.json", "langfuse")[0]] == [
        body["id"]
    ]
