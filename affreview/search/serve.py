"""A search model's process: `python -m affreview.search.serve MODEL local|download gpu|cpu`.

Each request is a list of texts and whether they are queries, and is answered with a vector of
int8 for each. The first answer is the name of the device, an OSError if the model's files cannot be
had, or a ModelError.
"""

import os
import sys

from affreview.errors import ModelError
from affreview.inference.process import Parent


def main() -> None:
    parent = Parent()
    name, may_download = sys.argv[1], sys.argv[2] == "download"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if not may_download:
        os.environ["HF_HUB_OFFLINE"] = "1"
    try:
        import numpy as np
        from sentence_transformers import SentenceTransformer

        device = "cpu" if sys.argv[3] == "cpu" else None  # None lets PyTorch take its best
        model = SentenceTransformer(name, device=device, local_files_only=not may_download)

        def embed(request: tuple[list[str], bool]) -> list[bytes]:
            texts, as_queries = request
            floats = np.asarray(
                (model.encode_query if as_queries else model.encode_document)(texts)
            )
            if not np.isfinite(floats).all():
                raise ModelError("its output is not a number")
            steps = floats * 127 / abs(floats).max(1, keepdims=True).clip(1e-9)
            return [row.tobytes() for row in steps.round().astype(np.int8)]

        embed((["Hello."], False))  # some models fail only when first used
    except Exception as error:
        kind = OSError if isinstance(error, OSError) else ModelError
        parent.send(kind(str(error).strip().partition("\n")[0]))
        return
    parent.serve("CPU" if model.device.type == "cpu" else f"GPU {model.device}", embed)


if __name__ == "__main__":
    main()
