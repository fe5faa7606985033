"""The screener as a model: what it reads, how llama.cpp runs it, and its worker process."""
