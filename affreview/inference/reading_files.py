"""The files that make up a trained screener, and where the shipped one is."""

from affreview.bundled import RESOURCES

SHIPPED = RESOURCES / "screener"

ENCODER = "screener.gguf"
HEADS = "heads.npz"
CALIBRATION = "calibration.json"
