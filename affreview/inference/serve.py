"""The worker process: `python -m affreview.inference.serve FOLDER gpu|cpu SPARE_CORES`.

It takes pickled lists of exchanges on standard input and answers each with a list of readings,
before which it may send the share that is done.
Its first answer is the name of its device, or a ModelError.
"""

import sys
from pathlib import Path

from affreview.errors import ModelError
from affreview.inference import reading
from affreview.inference.process import Parent


def main() -> None:
    parent = Parent()
    try:
        # Imported here so that a broken install is reported like any other failure to load.
        import numpy as np

        from affreview.inference.encoder import LlamaEncoder
        from affreview.inference.reader import Reader

        folder, device, spare_cores = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
        encoder = LlamaEncoder(
            folder / reading.ENCODER, gpu=device == "gpu", spare_cores=spare_cores
        )
        reader = Reader(encoder, np.load(folder / reading.HEADS))
        reader.read([reading.Exchange("Hello.", "Hello.")])  # here a failure can still be named
    except Exception as error:
        parent.send(ModelError(str(error)))
        return
    parent.serve(encoder.device, lambda exchanges: reader.read(exchanges, parent.send))


if __name__ == "__main__":
    main()
