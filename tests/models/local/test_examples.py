import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.models.local.examples import command_starts

ALLOWED = ("echo", "git status", "*")


@pytest.mark.parametrize(
    ("instructions", "starts"),
    [
        ("```bash\n# Note\n\nwc -l a\nwc -c b\n```", ("wc",)),
        ("~~~Console\r\n$ jq . a.json\r\n~~~", ("jq",)),
        ("1. Run:\n   ```\n   echo hi\n   ```", ("echo",)),
        (
            "Run `python scripts/a.py X`, or `scripts/b.sh`.",
            ("python scripts/a.py", "scripts/b.sh"),
        ),
        ("Check `git status` first.", ("git",)),
        ("```\nfeat: subject\n```\n```python\necho = 1\n```", ()),
        ("a short reply\nUse `camelCase` in `main.py`.", ()),
    ],
)
def test_starts(instructions, starts):
    assert command_starts(instructions, ALLOWED) == starts


@given(st.lists(st.sampled_from(["```", "bash", "\n", " ", "`", "$ ", "echo", "a/b.py", "#", '"'])))
def test_every_start_is_in_the_text(pieces):
    text = "".join(pieces)
    for start in command_starts(text, ALLOWED):
        assert start
        assert all(word in text for word in start.split())
