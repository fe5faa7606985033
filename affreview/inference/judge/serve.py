"""The judge's process: `python -m affreview.inference.judge.serve FILE fit|LAYERS`.

With `fit`, its first answer is the number of layers that it will offload. Then comes the name of
its device, or a ModelError, and then an answer to each request.
"""

import os
import sys
from pathlib import Path

from affreview.errors import ModelError
from affreview.inference.judge.backend import TooLongError
from affreview.inference.judge.local import (
    AskRequest,
    ProbeRequest,
    Request,
    WorkerStatus,
    WriteRequest,
)
from affreview.inference.process import Parent


def main() -> None:
    parent = Parent()
    try:
        # By default a thread spins for milliseconds while it waits for another. On a busy machine
        # that takes the core which the other needs, and a turn can take several times as long.
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")
        # Imported here so that a broken install is reported like any other failure to load.
        from affreview.inference.judge import loading
        from affreview.inference.judge.engine import Engine

        path, wanted = Path(sys.argv[1]), sys.argv[2]
        if wanted == "fit":
            parent.send(layers := loading.layers_that_fit(path))
        else:
            layers = int(wanted)
        loaded = loading.load(path, layers)
        engine = Engine(loaded)
        engine.ask("", ["Is ice cold?", "Is fire cold?"])  # some GPUs fail only when first used
    except Exception as error:
        parent.send(ModelError(str(error)))
        return

    def answer(request: Request) -> object:
        try:
            if isinstance(request, ProbeRequest):
                return engine.probe(*request)
            if isinstance(request, AskRequest):
                return engine.ask(*request)
            return (
                engine.write(*request)
                if isinstance(request, WriteRequest)
                else engine.reply(*request)
            )
        except TooLongError:
            return WorkerStatus.TOO_LONG

    engine.after_batch = lambda: parent.send(0.0)  # so that slow work is not taken for a hang
    parent.serve(loaded.device, answer)


if __name__ == "__main__":
    main()
