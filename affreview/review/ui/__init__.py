"""The Review view: the queue, the conversation and the current turn."""
