"""The manual says what the program does: its commands run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import affreview
from affreview.app.cli import main
from affreview.bundled import SAMPLE_LOGS
from affreview.exporting.catalogue import EXPORTS
from affreview.terminal import EXIT_FOUND
from affreview.workspace import conversations
from affreview.workspace.database import Database
from tests.judges import scripted_server
from tests.team import PASSPHRASE, Person, cheap_keys

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "resources/screener/README.md"]
REFERENCE = ROOT / "docs/commands.md"

CONVERSATION = "coach-1164"
DESK_LOG = """{"log": [{"by": "Kim", "words": "It is late again", "at": "13/02/2026 10:00"},
{"by": "Ava", "words": "I am sorry", "at": "13/02/2026 10:01"}]}""".replace("\n", " ")

# These take a display, a server, a download or minutes. They are parsed here, and run elsewhere.
ONLY_PARSED = re.compile(r"^(demo|team\.affreview|train|embed|models download)\b|--ray|--to ")


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    return [token for token in tokens(page) if token.type in ("fence", "code_block")]


def commands(page):
    code = "".join(block.content for block in blocks(page)).replace("\\\n", " ")
    return re.findall(r"^(?:\.venv/bin/)?affreview (.+)", code, re.MULTILINE)


def resolve(words):
    """The command that these words name, and the words that are left."""
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), list(words))
    return command, words


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """The sample logs, really scanned, with a few labels from two scripted reviewers."""
    path = tmp_path_factory.mktemp("manual") / "team.affreview"
    with affreview.open_workspace(path, create=True) as workspace:
        workspace.import_logs(SAMPLE_LOGS)
        workspace.scan()
    with Database(path) as database:
        conversation = conversations.find(database, CONVERSATION)
        for name in ("First", "Second"):
            Person(database, name).tag(conversation, 1, "missed-emotion")
    return path


@pytest.fixture
def folder(reviewed, tmp_path, monkeypatch):
    """A working folder with the files that the manual speaks of."""
    shutil.copy(reviewed, tmp_path)
    shutil.copytree(SAMPLE_LOGS, tmp_path / "sample_logs")
    (tmp_path / "desk.jsonl").write_text(DESK_LOG)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AFFREVIEW_PASSPHRASE", PASSPHRASE)
    return tmp_path


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.stem)
def test_the_commands_of_a_page_run_in_order(page, folder):
    with cheap_keys(), scripted_server(answer) as model:
        placeholders = {"MODEL": model, "CONVERSATION": CONVERSATION}
        for line in commands(page):
            typed, _, output = line.partition(" > ")
            words = [placeholders.get(word, word) for word in shlex.split(typed, comments=True)]
            if ONLY_PARSED.search(line):
                command, arguments = resolve(words)
                command.make_context(command.name, arguments)
                continue
            result = CliRunner().invoke(main, words, catch_exceptions=False)
            allowed = (0, EXIT_FOUND) if words[0] == "escalations" else (0,)
            assert result.exit_code in allowed, f"{line}\n{result.output}"
            if output:
                (folder / output).write_bytes(result.stdout_bytes)


def answer(prompt):
    return 0.3 if re.search(r"yes or no", prompt, re.IGNORECASE) else "That sounds hard."


def test_the_python_example_runs(folder):
    [example] = [block.content for block in blocks(REFERENCE) if block.info == "python"]
    exec(example, names := {})
    assert names["turns"]["misread_score"].notna().any()


def test_the_reference_has_every_command_and_no_option_that_does_not_exist():
    forms = re.findall(r"`affreview ([a-z][^`]*)`", REFERENCE.read_text("utf-8"))
    shown = {name for name, command in main.commands.items() if not command.hidden}
    assert {form.split()[0] for form in forms} == shown
    for form in forms:
        command, _ = resolve(re.match(r"[a-z][a-z -]*?(?= [^a-z]|$)", form)[0].split())
        options = {"--help", *(n for p in command.params for n in (*p.opts, *p.secondary_opts))}
        assert set(re.findall(r"(?<![\w])--?[a-z][a-z-]*", form)) <= options, form


def test_every_export_is_described():
    text = (ROOT / "docs/exporting.md").read_text("utf-8")
    assert [what for what in EXPORTS if f"`{what}`" not in text] == []


def anchors(page):
    found = tokens(page)
    titles = (found[at + 1].content for at, t in enumerate(found) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    parts = (child for token in tokens(page) for child in token.children or ())
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link
