import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

PACKAGE = Path(__file__).parents[1] / "affreview"
FRONT_ENDS = "app/*.py", "widgets/*.py", "*/ui/*.py", "*/commands.py", "terminal.py"
SQL = re.compile(
    r"\b(SELECT|FROM|INSERT|UPDATE|WHERE) |database\.(rows|value|columns|stream|append)\("
)


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and those for type checking count too."""
    graph = grimp.build_graph("affreview", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_front_ends_hold_no_sql():
    files = [path for pattern in FRONT_ENDS for path in PACKAGE.glob(pattern)]
    assert len(files) > 50 and SQL.search((PACKAGE / "workspace" / "events.py").read_text("utf-8"))
    assert [path for path in files if SQL.search(path.read_text("utf-8"))] == []
