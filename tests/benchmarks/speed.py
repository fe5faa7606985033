"""Times every feature through the command, the Python API and the window, and prints a table.

\b
    xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.speed DATA_FOLDER

The text is real, from the public chats in DATA_FOLDER. Scores, vectors and review work are made up,
since a scan of that size takes hours. What is then scanned or searched for is read by the screener.
"""

import csv
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path

import click
import psutil

import affreview
from affreview.detectors.lessons import Answer
from affreview.detectors.preview import Previewer
from affreview.documents.document import Shape
from affreview.exporting.catalogue import AUDIT, EXPORTS
from affreview.importing.service import import_logs
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detector
from affreview.workspace.view_model import DisplayOptions
from tests.benchmarks import real_logs, synthetic, window_tasks
from tests.support import COMMAND

DAY = 2_000  # messages in a day's log
SCANNED = 40  # messages
LONG = 5_000  # messages in the longest conversation
SMALL_FILES = 2_000
PATIENCE = 15  # seconds for a command, unless later rows need it to finish
SECONDS_BETWEEN_SAMPLES = 0.1

# It times itself, so that starting Python counts against the import alone.
BARE_LOAD = """
import sys, time, duckdb
started = time.perf_counter()
with duckdb.connect(sys.argv[2]) as connection:
    connection.execute("SET enable_progress_bar = false")
    connection.execute("CREATE TABLE log AS FROM read_json(?)", [sys.argv[1]])
print(time.perf_counter() - started)
"""


def as_text(seconds):
    if seconds == math.inf:
        return f"over {PATIENCE} s"
    if seconds < 0.1:
        return f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"
    return f"{seconds:.{2 if seconds < 1 else 1}f} s"


def timed(task):
    started = time.perf_counter()
    task()
    return time.perf_counter() - started


def run(*arguments, patience=PATIENCE, statuses=(0, 4)):
    """The seconds that a command takes, from start to exit."""
    started = time.perf_counter()
    try:
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, timeout=patience)
    except subprocess.TimeoutExpired:
        return math.inf
    if done.returncode not in statuses:  # a check that finds something exits with 4
        raise RuntimeError(f"affreview {arguments[0]}: {done.stderr.decode()}")
    return time.perf_counter() - started


class Bench:
    """The files of one size, each made when it is first needed."""

    def __init__(self, corpus, messages, kept, scratch):
        self.messages, self.scratch = messages, scratch
        self.corpus, self._kept, self._seeds = corpus, kept, count(1)
        self.imported = scratch / "imported.affreview"

    def records(self, messages=None, seed=0):
        return real_logs.conversations(self.corpus, messages or self.messages, seed)

    @cached_property
    def chats(self):
        real_logs.write_chats(path := self.scratch / "chats.jsonl", self.records())
        return path

    def new_log(self, messages):
        seed = next(self._seeds)
        real_logs.write_chats(path := self.scratch / f"{seed}.jsonl", self.records(messages, seed))
        return path

    @cached_property
    def ids(self):
        """Those of the first conversations."""
        return [record["id"] for record in islice(self.records(), 500)]

    @cached_property
    def workspace(self):
        path = self.scratch / "team.affreview"
        kept = self._kept and self._kept / f"{self.messages}.affreview"
        if kept and kept.exists():
            with Database(shutil.copy(kept, path)) as database:
                synthetic.settle_stock(database)  # the blend may have changed since
            return path
        if not self.imported.exists():
            run("import", self.imported, self.chats, patience=None)
        said = [message for record in self.records(LONG) for message in record["messages"]]
        said = [message | {"timestamp": said[0]["timestamp"]} for message in said]
        long = self.scratch / "long.jsonl"
        real_logs.write_chats(long, [{"id": window_tasks.LONG, "messages": said}])
        with Database(self.imported.rename(path)) as database:
            import_logs(database, [long])
            synthetic.make_up_scores(database)
            synthetic.make_up_vectors(database)
            synthetic.make_up_review_work(database, max(200, self.messages // 500))
        run("scan", path, patience=None)  # it has nothing to read, and does what follows a scan
        if kept:
            shutil.copy(path, kept)
        os.sync()
        return path

    def command(self, name, *arguments, **options):
        return as_text(run(*name.split(), self.workspace, *arguments, **options))

    def prepare_scan(self):
        with Database(self.workspace) as database:
            import_logs(database, [self.new_log(SCANNED)])
            synthetic.settle_stock(database)


def first_import(workspace, log, conversations=None):
    """Seconds from start to exit, and the peak megabytes of the command and its children."""
    workspace.unlink(missing_ok=True)
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, "import", workspace, log], stderr=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                command.wait(SECONDS_BETWEEN_SAMPLES)
    seconds = time.perf_counter() - started
    with Database(workspace) as database:
        stored = database.last_row()
    # The last conversation is cut to size, and may be left without a call.
    assert command.returncode == 0 and (conversations or stored) - stored in (0, 1)
    return seconds, peak / 1e6, stored


def compared(seconds, baseline, peak):
    return f"{as_text(seconds)}, {seconds / baseline:.1f}×, {peak:,.0f} MB"


# Each group yields rows of the table. They run in this order, on one workspace.


def imports(bench):
    target = bench.scratch / "bare.duckdb"
    bare = float(subprocess.check_output([sys.executable, "-c", BARE_LOAD, bench.chats, target]))
    target.unlink()
    yield "DuckDB's bare load of stored chats", as_text(bare)
    seconds, peak, _ = first_import(bench.imported, bench.chats)
    yield "`import` of them, against that", compared(seconds, bare, peak)


def shapes(bench):
    """These are slow to write and to read, so a large size is cut to a fifth."""
    messages = max(bench.messages // 5, min(bench.messages, 10_000))
    workspace, log = bench.scratch / "other.affreview", bench.scratch / "other.log"
    real_logs.write_chats(log, bench.records(messages))
    chats, _, stored = first_import(workspace, log)
    writers = {"a CSV table": real_logs.write_table, "a request log": real_logs.write_requests}
    for name, write in writers.items():
        write(log, bench.records(messages))
        seconds, peak, _ = first_import(workspace, log, stored)
        figures = f"{compared(seconds, chats, peak)} ({messages:,} messages)"
        yield f"`import` of {name}, against stored chats", figures
    for file in log, workspace:
        file.unlink()


def small_files(bench):
    folder, copy = bench.scratch / "small", bench.scratch / "copy.affreview"
    real_logs.write_small_files(folder, bench.corpus, SMALL_FILES)
    seconds = run("import", shutil.copy(bench.workspace, copy), folder, patience=None)
    yield f"`import` of {SMALL_FILES:,} files without ids, each", as_text(seconds / SMALL_FILES)
    yield "`import` of that folder again", as_text(run("import", copy, folder))
    yield "`import` of a day's log", as_text(run("import", copy, bench.new_log(DAY)))
    with Database(copy) as database:
        latest = database.value("SELECT max(import) FROM imports")
    yield "`remove-import` of that", as_text(run("remove-import", copy, latest, patience=None))
    copy.unlink()


def scan(bench):
    yield "`scan` with nothing new", bench.command("scan")
    bench.prepare_scan()
    yield f"`scan` of {SCANNED} new messages", bench.command("scan")


def review(bench):
    yield "`--help`", as_text(run("--help"))
    yield "`imports`", bench.command("imports")
    yield "`tag`", bench.command("tag", bench.ids[0], 1, "dismissive", "--reviewer", "qa")
    with (verdicts := bench.scratch / "verdicts.csv").open("w", newline="") as file:
        rows = ([name, 1, ("fine", "misread")[at % 4 == 0]] for at, name in enumerate(bench.ids))
        csv.writer(file).writerows([["conversation_id", "turn", "verdict"], *rows])
    loaded = bench.command("verdicts", verdicts, "--reviewer", "lead")
    yield f"`verdicts`, {len(bench.ids)} of them", loaded
    for name in ("escalations", "rules", "agreement", "detectors"):
        yield f"`{name}`", bench.command(name)


def packs(bench):
    folder, own = bench.scratch / "packs", bench.scratch / "pack.affreview"
    returned = bench.scratch / "returned.affpack"
    folder.mkdir()
    yield "`pack assign`", bench.command("pack assign", "--reviewer", "second", "-o", folder)
    yield "`pack open`", as_text(run("pack", "open", next(folder.iterdir()), own))
    yield "`pack return`", as_text(run("pack", "return", own, "-o", returned))
    yield "`pack merge`", bench.command("pack merge", returned)


def insights(bench):
    yield "`sample --draw 100`", bench.command("sample", "--draw", 100)
    yield "`rates --by bot_version`", bench.command("rates", "--by", "bot_version")
    yield "`compare`", bench.command("compare", "v1", "v2")
    yield "`problem`", bench.command("problem", "--name", "Curt", "--add-tag", "dismissive")


def search(bench):
    times = sorted(run("search", bench.workspace, query) for query in window_tasks.QUERIES)
    yield f"`search`, median of {len(times)}", as_text(times[len(times) // 2])
    with Database(bench.workspace) as database:
        yield "Of the 20 nearest users' messages, it finds", f"{synthetic.recall(database, 20):.0%}"
    yield "`themes`", bench.command("themes")


def learning(bench):
    yield "`learning`", bench.command("learning", "--read", 0)


def exports(bench):
    for name, export in EXPORTS.items():
        suffix = ".parquet" if export.shape is Shape.TABLE else export.shape.value[0]
        path = bench.scratch / f"{name}{suffix}"
        about = ("--conversation", bench.ids[0]) * (name == AUDIT)
        yield f"`export {name}`, {path.suffix}", bench.command("export", name, "-o", path, *about)
        path.unlink(missing_ok=True)


def api(bench):
    bench.prepare_scan()
    started = time.perf_counter()
    with affreview.open_workspace(bench.workspace) as workspace:
        yield "`open_workspace`", as_text(time.perf_counter() - started)
        yield f"`scan` of {SCANNED} new messages", as_text(timed(workspace.scan))
        for name in ("messages", "turns", "tags"):
            yield f'`table("{name}")`', as_text(timed(partial(workspace.table, name)))
    with affreview.open_workspace(shutil.copy(bench.workspace, bench.imported)) as copy:
        seconds = timed(partial(copy.import_logs, bench.new_log(DAY)))
    bench.imported.unlink()
    yield "`import_logs` of a day's log", as_text(seconds)


def previews(bench):
    """Open a detector, change its examples, change its phrases, and then answer ten times."""
    detector = Detector("d", examples=window_tasks.QUERIES, phrases=("full refund",))
    reworded = replace(detector, examples=window_tasks.QUERIES[::-1])
    rephrased = replace(reworded, phrases=("money back", "you're right"))
    answers, showing, seconds = {}, DisplayOptions("qa"), []
    with Database(bench.workspace) as database, Previewer(database) as previewer:
        for step, asked in enumerate([detector, reworded, *[rephrased] * 11]):
            started = time.perf_counter()
            best = previewer.preview(asked, answers, showing).matches[0]
            seconds.append(time.perf_counter() - started)
            if asked is rephrased:
                answers[best.turn_id] = Answer(step % 2 == 0)
    yield "A detector's first preview, with the model's start", as_text(seconds[0])
    yield "Its preview after new examples", as_text(seconds[1])
    yield "Its preview after new phrases", as_text(seconds[2])
    yield "Its preview after an answer, the slowest of ten", as_text(max(seconds[3:]))


def in_the_window(bench, *tasks):
    arguments = [bench.workspace, bench.new_log(DAY), *tasks]
    command = [sys.executable, "-m", window_tasks.__name__, str(time.time()), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as window:
        for name, seconds in map(json.loads, window.stdout):
            yield name, as_text(seconds)
    assert window.returncode == 0


def window(bench):
    yield from in_the_window(bench, "filters", "long_conversation", "views", "searches")


def keys(bench):
    yield from islice(in_the_window(bench, "keys", "new_logs"), 1, None)


def privacy(bench):
    chosen = "--conversation", bench.ids[1]
    backup = bench.scratch / "kept.affbackup"
    yield "`verify`", bench.command("verify")
    yield "`masking --preview`", bench.command("masking", "--preview", "Mr Brown told Priya")
    yield "`erase`, only counting", bench.command("erase", *chosen, statuses=[1])
    yield "`erase --yes`", bench.command("erase", *chosen, "--yes", "--despite-risk", patience=None)
    yield "`backup`", bench.command("backup", "-o", backup, patience=None)
    yield "`restore`", bench.command("restore", backup, patience=None)


GROUPS = {
    "Command": [
        *(imports, shapes, small_files, scan, review),
        *(packs, insights, search, learning, exports),
    ],
    "Python": [api, previews],
    "Window": [window, keys],
    "Command ": [privacy],  # last, since an erasure puts scores out of date
}
NAMES = [group.__name__ for groups in GROUPS.values() for group in groups]


def measure(bench, names, table):
    """Add a column to the table. Returns whether every group ran to its end."""
    is_whole = True
    for through, groups in GROUPS.items():
        for group in (group for group in groups if group.__name__ in names):
            try:
                for task, figure in group(bench):
                    table[through.strip(), task][bench.messages] = figure
                    click.echo(f"{bench.messages:>10,}  {task}: {figure}", err=True)
            except Exception:  # the other groups are still worth having
                traceback.print_exc()
                is_whole = False
    return is_whole


def markdown(table, sizes):
    yield "| Through | Task | " + " | ".join(f"{size:,} messages" for size in sizes) + " |"
    yield "|---|---|" + "--:|" * len(sizes)
    for row, figures in sorted(table.items(), key=lambda item: item[0][0]):
        yield "| " + " | ".join([*row, *(figures.get(size, "failed") for size in sizes)]) + " |"


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("data", metavar="DATA_FOLDER", type=FOLDER)
@click.option("--messages", "sizes", multiple=True, default=(10_000, 1_000_000), type=int)
@click.option("--rows", "names", multiple=True, default=NAMES, type=click.Choice(NAMES))
@click.option("--keep", type=FOLDER, help="Keep each size's workspace here, and use it next time.")
def main(data, sizes, names, keep):
    chats, table, is_whole = real_logs.corpus(data), defaultdict(dict), True
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed app has its bytecode
    os.environ["AFFREVIEW_PASSPHRASE"] = "a passphrase for the benchmark"
    for messages in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(XDG_CONFIG_HOME=scratch, XDG_DATA_HOME=scratch)
            is_whole &= measure(Bench(chats, messages, keep, Path(scratch)), names, table)
    click.echo("\n".join(markdown(table, sizes)))
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
