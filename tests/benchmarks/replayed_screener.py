"""The screener's process, with an encoder that takes no time, as a fast GPU nearly would.

While the folder $RECORDING has no file `done`, each process keeps the real encoder's outputs there.
Later runs read them back, so that all the work around the encoder is the same as in a real scan.
"""

import json
import os
from pathlib import Path

import numpy as np

from affreview.inference import serve
from affreview.inference.encoder import LlamaEncoder
from affreview.inference.reading import VECTOR_WIDTH

FOLDER = Path(os.environ["RECORDING"])
encode = LlamaEncoder.encode


def record(encoder, sequences):
    found = encode(encoder, sequences)
    own = FOLDER / f"{os.getpid()}.index"
    with own.with_suffix(".states").open("ab") as states, own.open("a") as index:
        states.writelines(each.tobytes() for each in found)
        index.writelines(f"{sequence}\n" for sequence in sequences)
    return found


def recorded(index):
    sequences = [tuple(json.loads(line)) for line in index.read_text().splitlines()]
    states = np.asarray(np.memmap(index.with_suffix(".states"), np.float32, "r"))
    edges = np.cumsum([*map(len, sequences)])
    return zip(sequences, np.split(states.reshape(-1, VECTOR_WIDTH), edges), strict=False)


if __name__ == "__main__":
    if (FOLDER / "done").exists():
        known = dict(each for index in FOLDER.glob("*.index") for each in recorded(index))
        LlamaEncoder.encode = lambda _, sequences: [known[tuple(each)] for each in sequences]
    else:
        LlamaEncoder.encode = record
    serve.main()
