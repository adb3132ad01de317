import pytest

from arcli.core.errors import ModelError
from tests.support.model_hub import tiny_repository, tiny_weights

gguf = pytest.importorskip("gguf", reason="needs the `local` extra")

# Two heads of 32 rows, each with its halves interleaved.
INTERLEAVED = [head + half + row for head in (0, 32) for row in range(16) for half in (0, 16)]


@pytest.mark.parametrize(
    ("name", "original", "rows"),
    [
        ("token_embd", "embed_tokens", slice(None)),
        ("output_norm", "norm", slice(None)),
        ("blk.0.attn_v", "layers.0.self_attn.v_proj", slice(None)),
        ("blk.0.attn_q", "layers.0.self_attn.q_proj", INTERLEAVED),
        ("blk.0.attn_k", "layers.0.self_attn.k_proj", INTERLEAVED),
    ],
)
def test_values_survive_to_within_a_quantization_step(tiny_gguf, name, original, rows):
    tensor = next(t for t in gguf.GGUFReader(tiny_gguf).tensors if t.name == f"{name}.weight")
    values = gguf.dequantize(tensor.data, tensor.tensor_type)
    assert abs(values - tiny_weights()[f"model.{original}.weight"][rows]).max() < 0.5 / 127


def test_another_number_format_is_refused_and_leaves_nothing(tmp_path):
    from arcli.models.local.convert import convert

    for name, content in tiny_repository().items():
        (tmp_path / name).write_bytes(content.replace(b'"BF16"', b'"F16" '))
    with pytest.raises(ModelError, match="of type F16"):
        list(convert(tmp_path, tmp_path / "out.gguf"))
    assert not list(tmp_path.glob("out*"))
