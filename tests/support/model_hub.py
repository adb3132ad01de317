"""A Hugging Face hub on loopback, and a model with random weights that is small enough for it."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE = 3
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


class ModelHub(ThreadingHTTPServer):
    """`repositories` maps a name to its files' contents, by path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        # Each download's file and first byte, and every request's credentials.
        self.downloads, self.authorizations = [], []
        # How many bytes each of the next downloads sends before the connection drops.
        self.cuts = []
        self.honours_ranges, self.corrupts, self.status = True, False, 200

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        hub.authorizations.append(self.headers["Authorization"])
        owner, name, action, _, *path = unquote(url.path).removeprefix("/api/models")[1:].split("/")
        files = hub.repositories.get(f"{owner}/{name}")
        if hub.status != 200 or files is None:
            self._send(401 if hub.status == 200 else hub.status, b"")
        elif action == "tree":
            self._list(files, url)
        else:
            self._download("/".join(path), files["/".join(path)])

    def _list(self, files, url):
        start = int(parse_qs(url.query).get("cursor", [0])[0])
        entries = [{"type": "directory", "path": "docs"}, *map(_entry, files.items())]
        link = f'<{self.server.url}{url.path}?cursor={start + PAGE}>; rel="next"'
        more = {"Link": link} if start + PAGE < len(entries) else {}
        self._send(200, json.dumps(entries[start : start + PAGE]).encode(), more)

    def _download(self, path, content):
        hub = self.server
        wanted = self.headers["Range"] if hub.honours_ranges else None
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        hub.downloads.append((path, start))
        body = (content[::-1] if hub.corrupts else content)[start:]
        self._send(206 if wanted else 200, body, cut=hub.cuts.pop(0) if hub.cuts else None)

    def _send(self, status, body, headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


def _entry(file):
    path, content = file
    blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": blob}
    if not path.endswith(".json"):
        entry |= {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(content).hexdigest()}}
    return entry


def tiny_weights(vocabulary=260, width=64):
    """Seeded random tensors of a one-layer Llama, which bfloat16 holds exactly."""
    import numpy as np

    random = np.random.default_rng(0)
    square = [f"self_attn.{x}_proj" for x in "qkvo"] + [
        f"mlp.{x}_proj" for x in ("gate", "up", "down")
    ]
    shapes = {"embed_tokens": (vocabulary, width), "norm": (width,)}
    shapes |= {f"layers.0.{name}": (width, width) for name in square}
    shapes |= {f"layers.0.{name}_layernorm": (width,) for name in ("input", "post_attention")}
    return {
        f"model.{name}.weight": (random.integers(-64, 64, shape) / 128).astype("<f4")
        for name, shape in shapes.items()
    }


def tiny_repository(chat_template=CHATML):
    """The files of a SmolLM2 repository, for a model whose tokens are bytes."""
    from gguf.vocab import bytes_to_unicode

    control = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*control, *bytes_to_unicode().values(), "ab"]
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tiny_weights(len(tokens)).items():
        halves = (tensor.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(halves)]
        header[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": offsets}
        data += halves
    described = json.dumps(header).encode()
    documents = {
        "config.json": {
            "hidden_size": 64,
            "intermediate_size": 64,
            "max_position_embeddings": 16384,
            "num_attention_heads": 2,
            "num_key_value_heads": 2,
            "num_hidden_layers": 1,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000,
        },
        "tokenizer.json": {
            "added_tokens": [{"id": n, "content": token} for n, token in enumerate(control)],
            "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": ["a b"]},
        },
        "tokenizer_config.json": {
            "bos_token": "<|im_start|>",
            "eos_token": "<|im_end|>",
            "chat_template": chat_template,
        },
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": len(described).to_bytes(8, "little") + described + data}
