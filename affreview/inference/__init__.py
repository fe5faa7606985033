"""Running models: llama.cpp workers, the client for servers, devices and downloads."""
