"""The scripted model that every contender talks to. The first word of the message picks the reply.

It runs in its own process, and encodes each reply once, so that it costs the contenders little.
"""

import json
import sys
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.model_server import ModelServer, Response, call, text

SHORT = "The answer is forty-two."
LAST_WORD = "Finis"

_SECTION = """\
## Step {n}

Paragraph {n} has **bold**, *italic* and `code`, and a [link](https://example.com/{n}). It goes on
for long enough to be wrapped on most terminals, as the prose of a real reply would be.

- The first point about step {n}
- The second point, with `a_name`
  - and a nested one

```python
def step_{n}(items: list[int]) -> int:
    return sum(item * {n} for item in items if item > 0)  # Only the positive ones.
```

| Name | Value |
|---|---|
| alpha | {n} |
| beta | {n}.5 |

"""


@cache
def encoded(content: str) -> list[bytes]:
    parts = text(content, size=20).parts
    events = [p if isinstance(p, bytes) else f"data: {json.dumps(p)}\n\n".encode() for p in parts]
    return [b"".join(events[start : start + 10]) for start in range(0, len(events), 10)]


def markdown(size: int) -> str:
    sections = (_SECTION.format(n=n) for n in range(size // len(_SECTION)))
    return "".join(sections) + LAST_WORD


def reply(request: dict) -> Response:
    asked = next(m["content"] for m in reversed(request["messages"]) if m["role"] == "user")
    kind, _, amount = (asked if isinstance(asked, str) else asked[0]["text"]).partition(" ")
    if kind == "markdown":
        return Response(encoded(markdown(int(amount))))
    if kind == "slow":
        return Response([0.2, *encoded(SHORT)])
    if kind == "rounds" and sum(m["role"] == "tool" for m in request["messages"]) < int(amount):
        return call("look_up", key="a")
    return Response(encoded(SHORT))


if __name__ == "__main__":
    server = ModelServer()

    def reply_and_forget(request: dict) -> Response:
        for kept in (server.requests, server.headers, server.paths):
            kept.clear()
        return reply(request)

    server.fallback = reply_and_forget
    with server:
        print(server.url, flush=True)
        sys.stdin.read()
