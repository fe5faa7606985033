from itertools import count

import pytest

from affreview.operations.importing import import_logs
from tests.support import write_log


@pytest.fixture
def bring(database, tmp_path):
    """Import conversations from a new file, and give the import's number."""
    names = count()

    def bring(*logged, source=None):
        log = write_log(tmp_path / f"{next(names)}.jsonl", *logged)
        return import_logs(database, [log], source=source).id

    return bring
