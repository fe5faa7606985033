"""The Review view: the queue, the conversation and the turn in hand."""
