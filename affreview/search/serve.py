"""A sentence-transformers model's process: `python -m affreview.search.serve MODEL local|download`.

Each request is a list of texts and whether they are queries, and is answered with a vector of
int8 for each. The first answer is the name of the device, or a ModelError.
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

        model = SentenceTransformer(name, local_files_only=not may_download)

        def embed(request: tuple[list[str], bool]) -> list[bytes]:
            texts, as_queries = request
            floats = np.asarray(
                (model.encode_query if as_queries else model.encode_document)(texts)
            )
            steps = floats * 127 / abs(floats).max(1, keepdims=True).clip(1e-9)
            return [row.tobytes() for row in steps.round().astype(np.int8)]

        embed((["Hello."], False))  # some models fail only when first used
    except Exception as error:
        parent.send(ModelError(str(error).strip().partition("\n")[0]))
        return
    parent.serve(str(model.device), embed)


if __name__ == "__main__":
    main()
