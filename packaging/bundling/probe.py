"""Run inside the bundle by its check: `affreview -P -m bundling.probe [MODULE]...`.

It imports the modules, runs llama.cpp and any DuckDB, and prints the name of ggml's CPU module.
"""

import sys
from importlib import import_module
from pathlib import Path

from bundling.entry import enter_llama_folder

_OF_EXTRAS = {"ray", "sentence_transformers", "torch", "tqdm"}


def main() -> None:
    for module in sys.argv[1:]:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            if error.name not in _OF_EXTRAS:
                raise

    from affreview.inference import reading
    from affreview.inference.encoder import LlamaEncoder

    if duckdb := sys.modules.get("duckdb"):
        assert duckdb.sql("SELECT 6 * 7").to_arrow_table().column(0).to_pylist() == [42]
    enter_llama_folder()
    encoder = LlamaEncoder(reading.SHIPPED / reading.ENCODER, gpu=False)
    [states] = encoder.encode([encoder.tokenize("I am glad that it is over.")])
    assert states.std() > 0
    mapped = Path("/proc/self/maps").read_text("utf-8").split()
    print(*{Path(path).stem for path in mapped if "libggml-cpu" in path})


if __name__ == "__main__":
    main()
