"""The checks for an address beyond loopback, where no test listens."""

from types import SimpleNamespace

import httpx
import pytest
from starlette.responses import Response

from arcli.serving.guard import Guard
from arcli.serving.service import Service
from tests.serving.support import TOKEN

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (BEARER, 200),
        ({**BEARER, "Origin": "https://agents.example"}, 200),
        ({**BEARER, "Origin": "https://pages.example"}, 403),
        ({"Origin": "https://agents.example"}, 401),
        ({"Host": "localhost"}, 401),
    ],
)
async def test_any_host_is_answered_but_only_with_the_token(headers, status):
    guard = Guard(Response(), SimpleNamespace(token=TOKEN, is_loopback=False), Service())
    async with httpx.AsyncClient(transport=httpx.ASGITransport(guard)) as client:
        response = await client.get("http://agents.example/", headers=headers)
    assert response.status_code == status
