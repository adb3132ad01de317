"""Turning SmolLM2's safetensors into an 8-bit GGUF file, a few megabytes at a time."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import numpy as np
from numpy.typing import NDArray

from arcli.core.errors import ModelError

_QUANTIZED = gguf.GGMLQuantizationType.Q8_0
_ROWS_AT_ONCE = 256


def convert(source: Path, target: Path) -> Iterator[tuple[int, int]]:
    """Yield how many tensors are done, and of how many. `target` appears only when it is whole."""
    config = json.loads((source / "config.json").read_bytes())
    draft = target.with_suffix(".part")
    try:
        with (
            (source / "model.safetensors").open("rb") as weights,
            closing(gguf.GGUFWriter(draft, "llama")) as writer,
        ):
            tensors = json.loads(weights.read(int.from_bytes(weights.read(8), "little")))
            tensors.pop("__metadata__", None)
            data_start = weights.tell()
            _describe_network(writer, config)
            _describe_tokenizer(writer, source)
            _describe_tensors(writer, tensors, config["num_hidden_layers"])
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            for done, (name, tensor) in enumerate(tensors.items(), 1):
                weights.seek(data_start + tensor["data_offsets"][0])
                writer.write_tensor_data(_converted(weights, name, tensor["shape"], config))
                yield done, len(tensors)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _describe_network(writer: gguf.GGUFWriter, config: Mapping[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _describe_tensors(writer: gguf.GGUFWriter, tensors: Mapping[str, Any], layers: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in tensors.items():
        renamed = names.get_name(name, try_suffixes=[".weight"])
        shape = tensor["shape"]
        if renamed is None or tensor["dtype"] != "BF16":
            raise ModelError(
                f"Cannot convert the tensor {name}, of type {tensor['dtype']}.",
                "Use a GGUF file instead: -m local/FILE.gguf",
            )
        kind = _QUANTIZED if len(shape) == 2 else gguf.GGMLQuantizationType.F32
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, kind))
        writer.add_tensor_info(renamed, shape, np.dtype(np.float32), size, raw_dtype=kind)


def _converted(
    weights: BinaryIO, name: str, shape: list[int], config: Mapping[str, Any]
) -> NDArray[Any]:
    if len(shape) == 1:
        return _read_floats(weights, shape[0])
    rows, columns = shape
    matrix = np.empty(gguf.quant_shape_to_byte_shape(shape, _QUANTIZED), np.uint8)
    for first in range(0, rows, _ROWS_AT_ONCE):
        block = _read_floats(weights, min(_ROWS_AT_ONCE, rows - first) * columns)
        matrix[first : first + _ROWS_AT_ONCE] = gguf.quantize(
            block.reshape(-1, columns), _QUANTIZED
        )
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # Transformers rotates each head's first half against its second; llama.cpp, neighbours.
        half_head = config["hidden_size"] // config["num_attention_heads"] // 2
        return matrix[np.arange(rows).reshape(-1, 2, half_head).transpose(0, 2, 1).ravel()]
    return matrix


def _read_floats(weights: BinaryIO, count: int) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    halves = np.frombuffer(weights.read(2 * count), "<u2")
    return (halves.astype(np.uint32) << 16).view(np.float32)
