"""The model's process: `python -m affreview.inference.exchange.serve FILE gpu|cpu SPARE_CORES`.

It answers each list of exchanges with their packed vectors. Its first answer is the name of its
device, or a ModelError.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from affreview.errors import ModelError
from affreview.inference.exchange.vectors import ExchangeInContext, pack, prompt
from affreview.inference.process import Parent


def main() -> None:
    parent = Parent()
    try:
        from affreview.inference.encoder import LlamaEncoder

        file, device, spare_cores = sys.argv[1:]
        encoder = LlamaEncoder(Path(file), gpu=device == "gpu", spare_cores=int(spare_cores))

        def read(exchanges: Sequence[ExchangeInContext]) -> list[bytes]:
            prompts = [prompt(encoder.tokenize, exchange) for exchange in exchanges]
            return list(map(pack, encoder.encode([each.tokens for each in prompts]), prompts))

        read([ExchangeInContext("Hello.", "Hello.")])  # here a failure can still be named
    except Exception as error:
        parent.send(ModelError(str(error)))
        return
    parent.serve(encoder.device, read)


if __name__ == "__main__":
    main()
