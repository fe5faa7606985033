"""Times the judge against the usual ways to ask a GGUF model, on the same turns and cores.

    python -m tests.benchmarks.judge_speed [--server PATH/TO/llama-server] [--model GGUF] [LOG...]

Each side is loaded and warmed first. The baselines get their best case: a JSON prompt puts its
questions before the conversation, where the prompt cache keeps them, and answers in booleans.
"""

import json
import random
import socket
import subprocess
import time
import tomllib
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import click
import psutil
from llama_cpp import Llama

from affreview.bundled import RESOURCES, SAMPLE_LOGS
from affreview.importing.logs.reader import read_log
from affreview.inference.judge.case import (
    QUESTIONS,
    Case,
    Extras,
    Questions,
    TagQuestion,
    transcript,
)
from affreview.inference.judge.judge import WINDOWS, open_judge
from affreview.inference.judge.loading import CONTEXT, cores
from affreview.records import SPEAKERS, LoggedConversation, Message, Role
from tests.judges import smol_gguf

WORDING = Questions.load(QUESTIONS)
TAGS = [
    TagQuestion(name, name, tag["test"])
    for name, tag in tomllib.loads((RESOURCES / "codebook.toml").read_text("utf-8")).items()
    if name != "other"
]
ROUNDS = 3  # the sides take turns, so that a busy moment does not fall on one of them


def cases(logs):
    """One answered turn of each conversation, as the top of a queue has, in a seeded order."""
    rng, found = random.Random(0), []
    for logged in (each for log in logs for each in read_log(log)):
        if isinstance(logged, LoggedConversation):
            said = [Message("", m.role, m.text) for m in logged.messages if m.role in SPEAKERS]
            roles = [message.role for message in said]
            exchange = [Role.USER, Role.ASSISTANT]
            if starts := [at for at in range(len(said)) if roles[at : at + 2] == exchange]:
                at = rng.choice(starts)
                found.append(Case(said[:at], said[at : at + 2]))
    return rng.sample(found, len(found))


def json_request(case, tags):
    asked = {"mixed": WORDING.mixed, "misread": WORDING.misread, "risk": WORDING.risk}
    asked |= {tag.id: tag.test for tag in tags}
    listed = "\n".join(f"{key}: {question}" for key, question in asked.items())
    log = transcript(case, WINDOWS[0]).text
    prompt = f"Answer in JSON, true or false.\n{listed}\n\n{WORDING.instructions}\n\n{log}"
    schema = {
        "type": "object",
        "properties": {key: {"type": "boolean"} for key in asked},
        "required": list(asked),
        "additionalProperties": False,
    }
    return {
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {"type": "json_object", "schema": schema},
        "temperature": 0,
        "max_tokens": 20 * len(asked),
    }


def call(port, path, body=None):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        return json.load(connection.getresponse())


@contextmanager
def llama_server(program, model):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {CONTEXT} -np 1 -t {cores()} --cache-ram 0"
    command = [program, "-m", model, *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError):
                    if call(port, "/health").get("status") == "ok":
                        break
                time.sleep(0.2)
            yield port
        finally:
            process.kill()


def cpu_seconds():
    """Of this process and the models' processes."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own, *own.children()])


def race(sides, turns, tags, clock):
    """Seconds a turn for each side. The first turn warms up."""
    warming, *timed = turns
    seconds, tagged = Counter(), {}
    for lap, part in enumerate([[warming], *(timed[at::ROUNDS] for at in range(ROUNDS))]):
        for name, read in sides.items():
            started = clock()
            for case in part:
                # The judge goes first, and the others ask about tags only where it did.
                answer = read(case, tagged.get(id(case), tags))
                assert answer, f"{name} lost a turn"
                if name == "judge":
                    tagged[id(case)] = tags if answer.tags else []
                elif name.endswith("JSON"):
                    json.loads(answer["choices"][0]["message"]["content"])
            seconds[name] += (clock() - started) / len(timed) if lap else 0
    size = sum(len(transcript(case, WINDOWS[0]).text) for case in timed) / len(timed)
    asked = sum(bool(tagged[id(case)]) for case in timed)
    click.echo(f"\n{len(timed)} turns of {size:.0f} characters; {len(tags)} tags asked on {asked}")
    for name, each in seconds.items():
        click.echo(f"  {name:28}{each:7.3f} s a turn {each / seconds['judge']:6.2f} x the judge's")


@click.command(help=__doc__)
@click.argument("logs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--server", type=click.Path(exists=True))
@click.option("--model", type=click.Path(exists=True), help="By default, SmolLM2-135M-Instruct.")
@click.option("--turns", default=24, help="A quarter as many are then read with tags.")
@click.option("--cpu-time", is_flag=True, help="For a busy machine. Pin it to one core as well.")
def main(logs, server, model, turns, cpu_time):
    clock = cpu_seconds if cpu_time else time.perf_counter
    model = model or str(smol_gguf())
    chosen = cases(logs or sorted(SAMPLE_LOGS.glob("*.json*")))
    with ExitStack() as stack:
        judge = stack.enter_context(open_judge(model))
        plain = Llama(
            model, n_ctx=CONTEXT, n_gpu_layers=-1, n_threads=cores(), n_threads_batch=cores(),
            flash_attn=True, verbose=False,
        )  # fmt: skip
        sides = {
            "judge": lambda case, tags: judge.read(case, Extras(tags)),
            "llama-cpp-python, JSON": lambda *ask: plain.create_chat_completion(
                **json_request(*ask)
            ),
        }
        if server:
            port = stack.enter_context(llama_server(server, model))
            served = stack.enter_context(open_judge(f"http://127.0.0.1:{port}"))
            sides["llama-server, same prompts"] = lambda case, tags: served.read(case, Extras(tags))
            sides["llama-server, JSON"] = lambda *ask: call(
                port, "/v1/chat/completions", json_request(*ask)
            )
        click.echo(f"{judge.name} on {judge.device}, {cores()} threads")
        race(sides, chosen[: turns + 1], [], clock)
        race(sides, chosen[-(turns // 4 + 1) :], TAGS, clock)


if __name__ == "__main__":
    main()
