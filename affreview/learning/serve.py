"""The ranker's process: `python -m affreview.learning.serve`. It answers each Round."""

from affreview.learning.ranker import Ranker
from affreview.models.process import Parent

if __name__ == "__main__":
    Parent().serve("ready", Ranker().rank)
