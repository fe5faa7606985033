import pytest

from affreview.inference.worker import ScreenerWorker
from affreview.scanning.assess import assess
from affreview.training.trials import read_all


@pytest.fixture(scope="module")
def screen():
    """Assesses a conversation with the shipped screener."""
    with ScreenerWorker() as worker:

        def assessed(turns, **known):
            return assess(turns, read_all(worker.read, [turns])[0], **known)

        yield assessed
