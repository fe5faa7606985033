"""Judges for tests: a real, tiny instruct model, and a server that says what it is told to."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_CACHE = platformdirs.user_cache_path("affreview") / "tests"


def smol_gguf() -> Path:
    """SmolLM2-135M-Instruct in Q8_0, converted on first use. Skips where it cannot be had."""
    path = _CACHE / "SmolLM2-135M-Instruct.gguf"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            convert(smol_folder(), path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
    return path


def smol_folder() -> Path:
    hub = pytest.importorskip("huggingface_hub")
    wanted = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    try:
        return Path(hub.snapshot_download(SMOL, allow_patterns=wanted))
    except OSError as error:
        pytest.skip(f"{SMOL} cannot be downloaded: {type(error).__name__}")


def convert(folder, path, kind="Q8_0"):
    """Writes a Llama-shaped model with SmolLM's tokenizer as GGUF."""
    gguf = pytest.importorskip("gguf")
    weights = pytest.importorskip("safetensors.torch").load_file(folder / "model.safetensors")
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    control = {token["id"] for token in tokenizer["added_tokens"]}
    types = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [types.CONTROL if token in control else types.NORMAL for token in range(len(vocabulary))]
    )
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for source, tensor in weights.items():
        name, values = names.get_name(source, try_suffixes=[".weight"]), tensor.float().numpy()
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            # Transformers rotates the two halves of a head; llama.cpp rotates neighbours.
            halves = values.reshape(-1, 2, head // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        stored = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(values, stored), raw_dtype=stored)
    save(writer)


def save(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Waits(threading.Event):
    """Notes each wait, and does not sit it out."""

    def __init__(self):
        super().__init__()
        self.seconds, self.said = [], []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return self.is_set()


def completion(text="Yes", **shares):
    """A chat completion whose first token had these probabilities."""
    likeliest = [{"token": token, "logprob": math.log(p)} for token, p in shares.items() if p]
    logprobs = {"content": [{"token": text, "top_logprobs": likeliest}]} if shares else None
    return {"choices": [{"message": {"content": text}, "logprobs": logprobs}]}


@contextmanager
def scripted_server(answer):
    """The URL of an OpenAI-compatible server on loopback, whose P(yes) is `answer(prompt)`.

    If `answer` gives a text, the server writes that. If it gives None, the server fails.
    """

    def respond(path, _headers, body):
        if path == "/v1/models":
            return 200, {"data": [{"id": "scripted"}]}
        said = answer("\n".join(message["content"] for message in body["messages"]))
        if said is None:
            return 500, {"error": "scripted failure"}
        if isinstance(said, str):
            return 200, completion(said, Well=1)
        return 200, completion(Yes=float(said), No=1 - float(said))

    with loopback(respond) as url:
        yield f"{url}/v1"


@contextmanager
def loopback(respond, tls=None):
    """Serves `respond(path, headers, body)`, which gives a status, JSON and any (header, value).

    The path of a deletion starts with "DELETE ".
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = f"DELETE {self.path}" if self.command == "DELETE" else self.path
            status, body, *headers = respond(path, self.headers, json.loads(sent or "null"))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            with suppress(ConnectionError):  # the client may have given up
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        do_GET = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
