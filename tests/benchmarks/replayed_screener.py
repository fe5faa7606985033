"""The screener's process, with an encoder that takes no time, as a fast GPU nearly would.

The first run keeps the real encoder's outputs in the folder $RECORDING. Later runs read them back,
so that all the work around the encoder is the same as in a real scan.
"""

import json
import os
from pathlib import Path

import numpy as np

from affreview.inference import serve
from affreview.inference.encoder import LlamaEncoder
from affreview.inference.reading import VECTOR_WIDTH

STATES, INDEX = (Path(os.environ["RECORDING"]) / name for name in ("states", "index"))
encode = LlamaEncoder.encode


def record(encoder, sequences):
    found = encode(encoder, sequences)
    with STATES.open("ab") as states, INDEX.open("a") as index:
        states.writelines(each.tobytes() for each in found)
        index.writelines(f"{sequence}\n" for sequence in sequences)
    return found


def recorded():
    sequences = [tuple(json.loads(line)) for line in INDEX.read_text().splitlines()]
    states = np.fromfile(STATES, np.float32).reshape(-1, VECTOR_WIDTH)
    return dict(zip(sequences, np.split(states, np.cumsum([*map(len, sequences)])), strict=False))


if __name__ == "__main__":
    if INDEX.exists():
        known = recorded()
        LlamaEncoder.encode = lambda _, sequences: [known[tuple(each)] for each in sequences]
    else:
        LlamaEncoder.encode = record
    serve.main()
