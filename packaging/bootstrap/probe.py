"""Run by the environment's Python, with GGUF files as arguments, to see if llama.cpp works."""

import sys
from contextlib import suppress

import llama_cpp

llama_cpp.llama_backend_init()
gpu = llama_cpp.llama_supports_gpu_offload()
for model in sys.argv[1:]:
    # A build for another processor or GPU loads well and crashes at its first sum. An exception
    # is about the model file instead, which is the app's to report.
    with suppress(Exception):
        llama_cpp.Llama(model, embedding=True, n_gpu_layers=-1, verbose=False).embed("Hello")
print(f"\nworks: {llama_cpp.__version__} on {'GPU' if gpu else 'CPU'}")
