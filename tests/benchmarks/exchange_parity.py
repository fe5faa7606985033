"""Compares the exchange model's vectors with those of transformers, on the sample logs.

    python -m tests.benchmarks.exchange_parity

It needs the exchange model and the `semantic` extra, and downloads the published weights.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import affreview
from affreview.bundled import SAMPLE_LOGS
from affreview.inference import catalogue
from affreview.inference.exchange.convert import LAYERS
from affreview.inference.exchange.vectors import ExchangeInContext, ExchangeWorker, prompt, unpack

COUNT = 30


def exchanges():
    with (
        TemporaryDirectory() as folder,
        affreview.open_workspace(Path(folder, "sample.affreview"), create=True) as workspace,
    ):
        workspace.import_logs(SAMPLE_LOGS)
        turns = workspace.table("turns")[["user_text", "reply_text"]].dropna()
    return [ExchangeInContext(*said) for said in turns.sample(COUNT, random_state=0).to_numpy()]


def published(entry, said):
    model = AutoModel.from_pretrained(entry.repo, revision=entry.revision, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(entry.repo, revision=entry.revision)
    for exchange in said:
        read = prompt(lambda text: tokenizer.encode(text, split_special_tokens=True), exchange)
        with torch.no_grad():
            layers = model(torch.tensor([read.tokens]), output_hidden_states=True).hidden_states
        states = layers[LAYERS][0, read.reply].numpy()
        yield (states / np.sqrt((states**2).mean(1, keepdims=True))).mean(0)


def main():
    entry, said = catalogue.exchange(), exchanges()
    with ExchangeWorker(entry.path) as worker:
        ours = unpack(worker.read(said))[0]
    theirs = np.array(list(published(entry, said)))
    # All states share a large common part, which would hide any difference.
    ours, theirs = ours - theirs.mean(0), theirs - theirs.mean(0)
    cosines = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    print(f"Centred cosine: median {np.median(cosines):.3f}, least {cosines.min():.3f}")


if __name__ == "__main__":
    main()
