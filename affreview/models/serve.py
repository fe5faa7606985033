"""The worker process: `python -m affreview.models.serve FOLDER gpu|cpu`.

It takes pickled lists of exchanges on standard input and answers each with a list of readings.
Its first answer is the name of its device, or a ModelError.
"""

import os
import pickle
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from affreview.errors import ModelError
from affreview.models import files
from affreview.models.reading import Exchange


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to act on
    if hasattr(os, "nice"):
        os.nice(10)
    # Native code prints to standard output, so answers go out on a copy of it.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        # Imported here so that a broken install is reported like any other failure to load.
        import numpy as np

        from affreview.models.encoder import LlamaEncoder
        from affreview.models.reader import Reader

        folder, device = Path(sys.argv[1]), sys.argv[2]
        encoder = LlamaEncoder(folder / files.ENCODER, gpu=device == "gpu")
        reader = Reader(encoder, np.load(folder / files.HEADS))
        reader.read([Exchange("Hello.", "Hello.")])  # some GPUs fail only when first used
    except Exception as error:
        _send(answers, ModelError(str(error)))
        return
    requests: SimpleQueue[list[Exchange]] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    _send(answers, encoder.device)
    try:
        while True:
            _send(answers, reader.read(requests.get()))
    finally:
        os._exit(1)  # an orderly exit would trip over the thread that holds standard input


def _listen(requests: SimpleQueue[list[Exchange]]) -> None:
    """Ends the process once the parent's end of the pipe closes, even in the middle of a read."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _send(answers: BinaryIO, answer: object) -> None:
    pickle.dump(answer, answers)
    answers.flush()


if __name__ == "__main__":
    main()
