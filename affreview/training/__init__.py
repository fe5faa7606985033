"""The recipe that trains the screener: `python -m affreview.training DATA_FOLDER OUT`."""
