"""The judge's process: `python -m affreview.models.judge.serve FILE fit|LAYERS`.

With `fit`, its first answer is the number of layers that it will offload. Then comes the name of
its device, or a ModelError, and then an answer to each request.
"""

import os
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from affreview.errors import ModelError
from affreview.models.judge.backend import TooLongError
from affreview.models.judge.local import Ask, Sign
from affreview.models.serve import _listen, _send


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(10)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        # By default a thread spins for milliseconds while it waits for another. On a busy machine
        # that takes the core which the other needs, and a turn can take several times as long.
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")
        # Imported here so that a broken install is reported like any other failure to load.
        from affreview.models.judge import loading
        from affreview.models.judge.engine import Engine

        path, wanted = Path(sys.argv[1]), sys.argv[2]
        if wanted == "fit":
            _send(answers, layers := loading.layers_that_fit(path))
        else:
            layers = int(wanted)
        loaded = loading.load(path, layers)
        engine = Engine(loaded)
        engine.ask("", ["Is ice cold?", "Is fire cold?"])  # some GPUs fail only when first used
    except Exception as error:
        _send(answers, ModelError(str(error)))
        return
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    _send(answers, loaded.device)
    engine.after_batch = lambda: _send(answers, Sign.WORKING)
    try:
        while True:
            request = requests.get()
            try:
                act = engine.ask if isinstance(request, Ask) else engine.write
                _send(answers, act(*request))
            except TooLongError:
                _send(answers, Sign.TOO_LONG)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
