"""The judge: an instruct model, in a GGUF file or behind a server, as a second reader."""
